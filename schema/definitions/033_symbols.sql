-- Symbols by build id, and what ties them to traces. store/symbols.h has the protocol.

-- Recorders pad a shorter build id to 20 bytes with zeros, and cut a longer one.
CREATE OR REPLACE FUNCTION store.build_key(build_id text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN rpad(lower(build_id), 40, '0');

-- One row per build id. Its functions and its layout can come from different copies of the file:
-- a debug file has the former, and only the file that runs has the latter.
CREATE TABLE IF NOT EXISTS store.symbol_file (
    file_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    build_id text NOT NULL,
    version integer NOT NULL DEFAULT 0, -- rises with each change
    changed_at timestamptz NOT NULL DEFAULT now(),

    path text,
    source text,
    function_count bigint NOT NULL DEFAULT -1,
    text_address bigint, -- of a kernel's _text and _stext
    stext_address bigint,

    layout smallint NOT NULL DEFAULT 0, -- enum td_layout
    segments bigint[] NOT NULL DEFAULT '{}', -- file offset, size and vaddr of each executable one
    plt_count bigint NOT NULL DEFAULT 0,

    -- When it was last added, or used by a trace that has expired; symbol_use has the later uses.
    -- Retention deletes the row by this, and with it whatever refers to it ON DELETE CASCADE.
    used_at timestamptz NOT NULL DEFAULT now(),

    project text -- whose token stored it, and alone among tokens may replace it; NULL from a command
);
CREATE UNIQUE INDEX IF NOT EXISTS symbol_file_build_key_idx
    ON store.symbol_file (store.build_key(build_id));

-- Symbols in order of address, a few dozen to a row, so that their names compress.
CREATE TABLE IF NOT EXISTS store.symbol_block (
    file_id integer NOT NULL REFERENCES store.symbol_file ON DELETE CASCADE,
    is_plt boolean NOT NULL,
    first_vaddr bigint NOT NULL,
    vaddrs bigint[] NOT NULL,
    sizes bigint[] NOT NULL,
    names text[] COMPRESSION lz4 NOT NULL,
    PRIMARY KEY (file_id, is_plt, first_vaddr)
) WITH (toast_tuple_target = 8160);

-- What unwinding and source lines need of a build id, each as a small ELF file.
CREATE TABLE IF NOT EXISTS store.binary_part (
    file_id integer NOT NULL REFERENCES store.symbol_file ON DELETE CASCADE,
    part smallint NOT NULL, -- enum td_binary_part
    version integer NOT NULL, -- the file's, when this was stored
    size bigint NOT NULL, -- of its sections, uncompressed
    has_exact_offsets boolean NOT NULL,
    PRIMARY KEY (file_id, part)
);

-- Each is a zstd frame of up to 4 MiB of that file. PostgreSQL tries to compress every large value,
-- and lz4 is the quickest to give up.
CREATE TABLE IF NOT EXISTS store.binary_piece (
    file_id integer NOT NULL,
    part smallint NOT NULL,
    position integer NOT NULL,
    content bytea COMPRESSION lz4 NOT NULL,
    PRIMARY KEY (file_id, part, position),
    FOREIGN KEY (file_id, part) REFERENCES store.binary_part ON DELETE CASCADE
);

-- The last symbol that starts at or before an address.
CREATE OR REPLACE FUNCTION store.symbol_before(file integer, address bigint)
RETURNS TABLE (vaddr bigint, size bigint, name text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT vaddrs[at], sizes[at], names[at]
    FROM (VALUES (false), (true)) AS part (is_plt)
    CROSS JOIN LATERAL (
        SELECT *, width_bucket(address, vaddrs) AS at FROM store.symbol_block AS block
        WHERE file_id = file AND block.is_plt = part.is_plt AND first_vaddr <= address
        ORDER BY first_vaddr DESC LIMIT 1) AS block
    ORDER BY 1 DESC, part.is_plt LIMIT 1
$$;

-- The build ids that a trace's frames were looked up by, and the version of the symbols that
-- answered: 0 if there were none. A trace with an older version than the file's is out of date.
-- A binary that its stacks were unwound through has a row of its own, with only the version of that
-- part, or 0.
CALL store.declare_table('symbol_use', 'rows', NULL, ARRAY[
    ['build_id', 'text'],
    ['version', 'integer'],
    ['unwind_version', 'integer']]);
CREATE INDEX IF NOT EXISTS symbol_use_build_key_version_idx
    ON store.symbol_use (store.build_key(build_id), version);

-- Stack memory is not stored, so only a reload gives these traces what these binaries now have.
CALL store.declare_view('store.late_binary', $$
SELECT trace_id, store.build_key(file.build_id) AS build_key
FROM store.symbol_file AS file
JOIN store.binary_part ON binary_part.file_id = file.file_id AND part = 0
JOIN store.symbol_use AS used ON store.build_key(used.build_id) = store.build_key(file.build_id)
JOIN store.trace USING (trace_id)
WHERE used.version IS NULL AND unwind_version < binary_part.version AND NOT expired
$$);

-- For retention, before it drops these traces' detail. Loads leave symbol_file alone, or all that
-- use one library would wait for each other.
CREATE OR REPLACE PROCEDURE store.note_symbol_use(trace_ids bigint[])
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE store.symbol_file SET used_at = latest.at
    FROM (SELECT store.build_key(build_id), store.day_of(max(trace_id))::timestamp AT TIME ZONE 'UTC'
          FROM store.symbol_use WHERE trace_id = ANY (trace_ids) GROUP BY 1) AS latest (key, at)
    WHERE store.build_key(build_id) = latest.key AND used_at < latest.at;
END $$;

-- Moves a trace's unresolved_frames by a number for each subject.
CREATE OR REPLACE PROCEDURE store.adjust_unresolved(
    this_id bigint, subjects text[], changes bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    item record;
BEGIN
    FOR item IN SELECT subject, sum(change) AS change
                FROM unnest(subjects, changes) AS given (subject, change) GROUP BY 1 LOOP
        UPDATE store.quality SET count = count + item.change
        WHERE trace_id = this_id AND kind = 'unresolved_frames' AND subject = item.subject;
        IF NOT FOUND AND item.change > 0 THEN
            INSERT INTO store.quality VALUES (this_id, 'unresolved_frames', item.subject, item.change);
        ELSIF NOT FOUND THEN
            UPDATE store.quality SET count = count + item.change
            WHERE trace_id = this_id AND kind = 'unresolved_frames' AND subject = '(other)';
        END IF;
    END LOOP;
    DELETE FROM store.quality WHERE trace_id = this_id AND count <= 0;
    UPDATE store.trace
    SET quality = quality || jsonb_build_object('unresolved_frames', now.unresolved),
        row_counts = jsonb_strip_nulls(row_counts || jsonb_build_object('quality', now.row_count))
    FROM (SELECT coalesce(sum(count) FILTER (WHERE kind = 'unresolved_frames'), 0) AS unresolved,
                 nullif(count(*), 0) AS row_count
          FROM store.quality WHERE trace_id = this_id) AS now
    WHERE trace_id = this_id;
END $$;

CALL store.declare_view('tracedock.symbol_file', $$
SELECT build_id, path, source, function_count + plt_count AS symbols, changed_at,
       (SELECT size FROM store.binary_part WHERE file_id = file.file_id AND part = 0) AS unwind_size,
       (SELECT size FROM store.binary_part WHERE file_id = file.file_id AND part = 1) AS debug_size,
       (SELECT coalesce(sum(octet_length(content)), 0) FROM store.binary_piece
        WHERE file_id = file.file_id) AS stored_size,
       project
FROM store.symbol_file AS file
$$);

CALL store.describe_view('symbol_file', 'One row per build id that has symbols.', ARRAY[
    ['build_id', 'In hex; joins to perf_callchain.build_id.'],
    ['path', 'The file that its functions were read from.'],
    ['source', 'Which table that was: symtab, dynsym, gnu_debugdata (with dynsym) or kallsyms.'],
    ['symbols', 'How many functions and PLT entries it has.'],
    ['changed_at', 'When it was added, or last improved.'],
    ['unwind_size', 'Bytes of call frame information; NULL until a copy that may have any is added.'],
    ['debug_size', 'Bytes of DWARF for inlined functions and source lines; NULL without.'],
    ['stored_size', 'Bytes that those two take in the database, compressed.'],
    ['project', 'The project whose token stored it over HTTP; NULL if symbols add did.']]);
