-- The value of a definition that names functions or libraries.

-- The roll-ups' name of the event that a user means, and its unit. The canonical name will do,
-- and modifiers such as :u may be left out. Both are NULL if the trace lacks it.
CREATE OR REPLACE FUNCTION store.chosen_event(trace bigint, wanted text, OUT event text, OUT unit text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    events text[];
    canonical text;
BEGIN
    SELECT array_agg(name ORDER BY name), min(canonical_name) INTO events, canonical
    FROM (SELECT DISTINCT sampled.event AS name, coalesce(canonical_name, sampled.event) AS canonical_name,
                 combined_name
          FROM store.profile_process AS sampled LEFT JOIN store.perf_event AS known
              ON known.trace_id = trace AND known.name = sampled.event
          WHERE sampled.trace_id = trace) AS recorded
    WHERE CASE WHEN wanted IS NULL THEN combined_name IS NULL ELSE wanted IN (
        name, canonical_name, split_part(name, ':', 1), split_part(canonical_name, ':', 1)) END
    GROUP BY wanted IN (name, canonical_name) ORDER BY wanted IN (name, canonical_name) DESC LIMIT 1;
    IF cardinality(events) > 1 THEN
        RAISE 'the profile has the events %; give one as "event"', array_to_string(events, ', ');
    END IF;
    event := events[1];
    SELECT metric.unit INTO unit FROM store.any_metric AS metric
    WHERE trace_id = trace AND name = 'period/' || canonical;
END $$;

-- The rows of the roll-ups that a definition matches.
CREATE OR REPLACE FUNCTION store.chosen_costs(trace bigint, of_event text, spec jsonb)
RETURNS TABLE (process text, self_period bigint, total_period bigint)
LANGUAGE sql STABLE AS $$
    SELECT process, self_period, total_period FROM (
        SELECT trace_id, event, process, library, function, self_period, total_period
        FROM store.any_profile_function WHERE spec ? 'function'
        UNION ALL
        SELECT trace_id, event, process, library, NULL, self_period, total_period
        FROM store.any_profile_library WHERE NOT spec ? 'function') AS cost
    WHERE trace_id = trace AND event = of_event AND library <> '[missing callers]'
      AND coalesce(function, '') LIKE (SELECT store.pattern_of(spec, 'function'))
      AND library LIKE (SELECT store.pattern_of(spec, 'library'))
      AND process LIKE (SELECT store.pattern_of(spec, 'process'))
$$;

-- The roll-ups' name for a frame's: the longest that it starts with, since they lack suffixes such
-- as .isra.0. NULL if there is none.
CREATE OR REPLACE FUNCTION store.stable_name(recorded text, names text[]) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN (SELECT name FROM unnest(names) AS name,
               regexp_replace(recorded, '\[abi:[^]]*\]|(:[0-9]+)+(?=\]$)', '', 'g') AS bare
        WHERE starts_with(bare, name) ORDER BY length(name) DESC LIMIT 1);

-- The frames that a definition matches, each with the function or library that it counts under.
CREATE OR REPLACE FUNCTION store.chosen_frames(trace bigint, spec jsonb)
RETURNS TABLE (layout integer, frame_id integer, label text)
LANGUAGE sql STABLE AS $$
    WITH known AS MATERIALIZED (
        SELECT DISTINCT function, library FROM store.any_profile_function WHERE trace_id = trace),
    file AS MATERIALIZED (
        SELECT path, coalesce(store.stable_name(base, ARRAY(SELECT DISTINCT library FROM known)), base)
                     AS library
        FROM (SELECT DISTINCT coalesce(path, '[unknown]') AS path FROM store.any_frame
              WHERE trace_id = trace) AS mapped, substring(path FROM '[^/]*$') AS base),
    symbol AS MATERIALIZED (
        SELECT recorded, CASE WHEN NOT spec ? 'function' THEN NULL
            WHEN recorded IN (SELECT function FROM known) THEN recorded
            ELSE store.stable_name(recorded, ARRAY(SELECT function FROM known)) END AS function
        FROM (SELECT DISTINCT coalesce(function, '[unknown]') AS recorded FROM store.any_frame
              WHERE trace_id = trace) AS named)
    SELECT layout, frame_id, concat(library, '/', symbol.function)
    FROM store.any_frame AS frame
    JOIN file ON file.path = coalesce(frame.path, '[unknown]')
    JOIN symbol ON recorded = coalesce(frame.function, '[unknown]')
    WHERE trace_id = trace
      AND coalesce(symbol.function, '') LIKE (SELECT store.pattern_of(spec, 'function'))
      AND library LIKE (SELECT store.pattern_of(spec, 'library'))
$$;

-- The period of the samples with any match on their stack. Counted once for each match, it must be
-- the `summed_totals` of the roll-ups, or a frame's name was mistaken.
CREATE OR REPLACE FUNCTION store.period_under(
    trace bigint, of_event text, spec jsonb, summed_totals numeric) RETURNS numeric
LANGUAGE plpgsql STABLE SET enable_nestloop = off AS $$
DECLARE
    once numeric;
    for_each numeric;
BEGIN
    WITH stack AS (
        SELECT source, callchain_id, count(DISTINCT label) AS matches
        FROM (SELECT layout, source, callchain_id, unnest(frame_ids) AS frame_id
              FROM store.any_stack WHERE trace_id = trace) AS link
        JOIN store.chosen_frames(trace, spec) USING (layout, frame_id) GROUP BY 1, 2)
    SELECT sum(period), sum(period::numeric * matches) INTO once, for_each
    FROM store.any_weight JOIN stack USING (source, callchain_id)
    WHERE trace_id = trace AND event = of_event
      AND process LIKE (SELECT store.pattern_of(spec, 'process'));
    IF for_each IS DISTINCT FROM summed_totals THEN
        RAISE 'it matches several functions or libraries whose frames go by other names, as JIT '
              'code does; name one, or measure self_period';
    END IF;
    RETURN once;
END $$;

-- The roll-ups suffice, even after retention, unless one match could have called another.
CREATE OR REPLACE FUNCTION store.measure_profile(
    trace bigint, definition store.metric_definition, is_expired boolean) RETURNS store.metric_value
LANGUAGE plpgsql STABLE AS $$
DECLARE
    chosen record := store.chosen_event(trace, definition.spec ->> 'event');
    self numeric;
    total numeric;
    can_nest boolean;
BEGIN
    IF chosen.event IS NULL THEN
        RETURN store.reading_of(trace, definition, NULL);
    END IF;
    SELECT sum(self_period), sum(total_period), count(*) > count(DISTINCT process)
    INTO self, total, can_nest FROM store.chosen_costs(trace, chosen.event, definition.spec);
    IF definition.spec ->> 'measure' = 'self_period' THEN
        total := self;
    ELSIF can_nest AND total > self AND is_expired THEN
        RETURN NULL;
    ELSIF can_nest AND total > self THEN
        total := store.period_under(trace, chosen.event, definition.spec, total);
    END IF;
    RETURN store.reading_of(trace, definition, total, 1, coalesce(chosen.unit, 'count'));
END $$;
