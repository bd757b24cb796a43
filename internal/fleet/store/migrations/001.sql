-- Times are milliseconds since 1970, and 0 is "never". Words in braces differ by database.
CREATE TABLE controls (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
CREATE TABLE workers (id TEXT PRIMARY KEY, seen BIGINT NOT NULL);

CREATE TABLE subjects (
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	-- The organisation or registry that lists it.
	origin TEXT NOT NULL,
	repository TEXT NOT NULL DEFAULT '',
	due BIGINT NOT NULL DEFAULT 0,
	failures BIGINT NOT NULL DEFAULT 0,
	trouble TEXT NOT NULL DEFAULT '',
	stale BIGINT NOT NULL DEFAULT 0,
	detail TEXT NOT NULL DEFAULT '{}',
	PRIMARY KEY (kind, name)
);
CREATE INDEX subjects_due ON subjects (due) WHERE due > 0;
CREATE INDEX subjects_repository ON subjects (repository, kind, name);
CREATE INDEX subjects_origin ON subjects (origin, kind);

CREATE TABLE inventories (
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	ecosystems TEXT NOT NULL,
	stamp TEXT NOT NULL,
	matched TEXT NOT NULL,
	packages {bytes} NOT NULL,
	PRIMARY KEY (kind, name)
);
CREATE INDEX inventories_stamp ON inventories (ecosystems, stamp);

CREATE TABLE findings (
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	key TEXT NOT NULL,
	flaw TEXT NOT NULL,
	-- From 0 for critical to 4 for unknown, so that one index gives the order of a list.
	mildness BIGINT NOT NULL,
	fixable BIGINT NOT NULL,
	opened BIGINT NOT NULL,
	closed BIGINT NOT NULL DEFAULT 0,
	detail TEXT NOT NULL,
	PRIMARY KEY (kind, name, key)
);
CREATE INDEX findings_open ON findings (mildness, flaw, name, key, kind, fixable, closed) WHERE closed = 0;
CREATE INDEX findings_closed ON findings (mildness, flaw, name, key, kind, fixable, closed) WHERE closed > 0;

-- A flaw is one vulnerability in one package. There are far fewer than findings, so searches read these.
CREATE TABLE flaws (
	flaw TEXT PRIMARY KEY,
	-- Its ID and aliases, each between spaces; and those with the package and the summary. Both are in upper case.
	names TEXT NOT NULL,
	words TEXT NOT NULL
);

-- These two are sums over findings, kept as those are written.
CREATE TABLE exposures (
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	critical BIGINT NOT NULL,
	high BIGINT NOT NULL,
	medium BIGINT NOT NULL,
	low BIGINT NOT NULL,
	unknown BIGINT NOT NULL,
	PRIMARY KEY (kind, name)
);
CREATE TABLE history (
	day TEXT NOT NULL,
	mildness BIGINT NOT NULL,
	-- By how many the open findings grew; how many were closed, and the sum of their ages.
	growth BIGINT NOT NULL,
	closed BIGINT NOT NULL,
	ages BIGINT NOT NULL,
	PRIMARY KEY (day, mildness)
);

CREATE TABLE changes (
	id {serial},
	repository TEXT NOT NULL,
	revision BIGINT NOT NULL DEFAULT 0,
	state TEXT NOT NULL,
	urgency BIGINT NOT NULL,
	is_open BIGINT NOT NULL DEFAULT 0,
	opened BIGINT NOT NULL DEFAULT 0,
	detail TEXT NOT NULL
);
CREATE INDEX changes_repository ON changes (repository, id);
CREATE INDEX changes_state ON changes (state, is_open, urgency DESC, id);
CREATE INDEX changes_open ON changes (is_open) WHERE is_open = 1;
CREATE INDEX changes_opened ON changes (opened);

CREATE TABLE spending (job TEXT NOT NULL, day TEXT NOT NULL, cost DOUBLE PRECISION NOT NULL, settled BIGINT NOT NULL, PRIMARY KEY (day, job));
CREATE TABLE artifacts (key TEXT PRIMARY KEY, used BIGINT NOT NULL);
CREATE TABLE hunts (id {serial}, target TEXT NOT NULL, ended BIGINT NOT NULL, detail TEXT NOT NULL);
CREATE TABLE experiences (key TEXT PRIMARY KEY, at BIGINT NOT NULL, detail TEXT NOT NULL);
CREATE TABLE lessons (id {serial}, key TEXT NOT NULL UNIQUE, repository TEXT NOT NULL, state TEXT NOT NULL, detail TEXT NOT NULL);

CREATE TABLE audit (
	id {serial},
	at BIGINT NOT NULL,
	process TEXT NOT NULL,
	role TEXT NOT NULL,
	action TEXT NOT NULL,
	subject TEXT NOT NULL,
	credential TEXT NOT NULL,
	detail TEXT NOT NULL
);
{append-only}
