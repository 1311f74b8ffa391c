-- The hilog and hisysevent plugins.

CALL store.declare_table('hilog', 'blocks',
    'One row per line of the system log.', ARRAY[
    ['ts', 'bigint', 'When, ns.'],
    ['seq', 'bigint', 'The recorder''s line number.'],
    ['itid', 'thread', 'The thread that logged it.'],
    ['ipid', 'process', 'Its process.'],
    ['level', 'text', 'D, I, W, E or F.'],
    ['tag', 'text', 'The tag, without its domain.'],
    ['message', 'text', 'NULL if it was empty or not UTF-8 on the device.'],
    ['realtime_ts', 'bigint', 'The time as logged, on the device''s wall clock, ns.']]);

CALL store.declare_table('hisysevent', 'rows',
    'One row per system event.', ARRAY[
    ['ts', 'bigint', 'When, ns; recorded to the millisecond.'],
    ['seq', 'bigint', 'The recorder''s line number.'],
    ['domain', 'text', 'Such as AAFWK.'],
    ['name', 'text', 'Such as APP_STARTUP_TYPE.'],
    ['type', $$smallint = ('{fault,statistic,security,behavior}'::text[])[type]$$,
     'fault, statistic, security or behavior.'],
    ['level', 'text', 'CRITICAL or MINOR.'],
    ['itid', 'thread', 'The thread that reported it.'],
    ['ipid', 'process', 'Its process.'],
    ['uid', 'integer', 'Its user id.'],
    ['event', 'jsonb', 'The whole event, with its parameters.']],
    key => 'ts');
