-- Frames and start-up. The numbers are those of the enums in codec/model/app.

CALL store.declare_table('frame', 'blocks',
    'One row per frame that an application drew or the render service or SurfaceFlinger composed.', ARRAY[
    ['ts', 'bigint', 'When work on it began, ns.'],
    ['dur', 'bigint', 'Until it was done, GPU included, ns; NULL if its end was not seen.'],
    ['itid', 'thread', 'The thread that made it; on Android NULL without its markers.'],
    ['ipid', 'process', 'Its process.'],
    ['frame_id', 'bigint', 'Unique in the trace, and rising with ts.'],
    ['kind', $$smallint = ('{app,render}'::text[])[kind]$$, 'app or render.'],
    ['vsync_id', 'bigint', 'The number of the vsync that started it; on Android its token.'],
    ['expected_ts', 'bigint', 'The time of that vsync, ns; NULL if it cannot be placed on the trace''s clock.'],
    ['expected_dur', 'bigint', 'The time that the frame was allowed, ns.'],
    ['deadline', '= expected_ts + expected_dur',
     'When it was due, ns; NULL if expected_ts is.'],
    ['jank', 'boolean',
     'Whether it ended after its deadline, or on Android was late by its own process''s fault; NULL if unknown.'],
    ['gpu_dur', 'bigint', 'For a render frame: from queueing it to the GPU until that was done, ns.'],
    ['render_frame_id', 'bigint', 'For an app frame: the frame_id of the render frame that took it.'],
    ['out_of_step', 'boolean',
     'For a render frame: whether its vsync is 1 ms or more from the deadline of an app frame in it.'],
    ['deadline_estimated', 'boolean',
     'Whether expected_ts rests on when vsyncs were received, rather than on a clock snapshot.'],
    ['compositor_jank', 'boolean', 'On Android: whether it was late by the fault of SurfaceFlinger or the display.'],
    ['dropped', 'boolean', 'On Android: whether it, or a layer of it, was never shown.'],
    ['jank_type', 'bigint', 'On Android: SurfaceFlinger''s reasons, as the bits of JankType; 1 is none.'],
    ['layers', 'integer', 'For an app frame on Android: how many layers it updated.']]);

CALL store.declare_table('animation', 'blocks',
    'One row per animation that the render service reported.', ARRAY[
    ['ts', 'bigint', 'When it began, ns.'],
    ['dur', 'bigint', 'Duration, ns; NULL if its end was not seen.'],
    ['scene', 'text', 'Its kind, such as APP_LIST_FLING.'],
    ['bundle', 'text', 'The bundle name of the application.'],
    ['page', 'text', 'The page that it was on.'],
    ['response_dur', 'bigint', 'From the user''s input until it began, ns; NULL if unknown.'],
    ['frames', 'bigint', 'The repaints that ended during it; NULL if they were not all recorded.'],
    ['fps', 'double precision', 'Frames a second; NULL if unknown.'],
    ['fps_reported', 'boolean', 'Whether fps is the render service''s own figure, or frames over dur.']]);

CALL store.declare_table('app_startup', 'blocks',
    'One row per phase of an application''s start-up.', ARRAY[
    ['ts', 'bigint', 'When the phase began, ns.'],
    ['dur', 'bigint', 'Until the next phase, or for a frame its end, ns; NULL if that was not seen.'],
    ['itid', 'thread', 'The thread that began the phase, often one of a system service.'],
    ['ipid', 'process', 'The process that was started; NULL if that is unknown.'],
    ['bundle', 'text', 'The application''s bundle or package name.'],
    ['step', 'smallint', 'The phase''s place in the order, from 1 to 8.'],
    ['phase', $$= ('{touch,start_request,process_creation,application_launch,ability_launch,
                     foreground,first_frame,first_render}'::text[])[step]$$,
     'touch, start_request, process_creation, application_launch, ability_launch, foreground, '
     'first_frame or first_render.'],
    ['cold', 'boolean', 'Whether the trace shows the process being started for this launch.'],
    ['startup_id', 'bigint', 'The same in all phases of one start-up, and unique in the trace.'],
    ['start_type', $$smallint = ('{cold,warm,hot}'::text[])[start_type]$$, 'cold, warm or hot; NULL if unknown.']]);

CALL store.declare_table('library_load', 'blocks', 'One row per dlopen call.', ARRAY[
    ['ts', 'bigint', 'Start, ns.'],
    ['dur', 'bigint', 'Duration, nested loads included, ns; NULL if its end was not seen.'],
    ['itid', 'thread', 'The thread that called it.'],
    ['ipid', 'process', 'Its process.'],
    ['library', 'text', 'The name or path that was asked for.'],
    ['depth', 'integer', 'How many other loads enclose it; sum those of depth 0.']]);
