-- Each value is a hash of its row's number and a salt, so every run makes the same rows.
CREATE TEMP MACRO chance(i, salt) AS CAST(hash(i * 101 + salt) >> 11 AS double) / 9007199254740992;
CREATE TEMP MACRO pick(i, salt, n) AS CAST(floor(chance(i, salt) * n) AS bigint);
-- With a power of 4, a tenth of the picks go to the first ten-thousandth of the values.
CREATE TEMP MACRO skewed(i, salt, n, power) AS CAST(floor(pow(chance(i, salt), power) * n) AS bigint);
CREATE TEMP MACRO one_of(i, salt, choices) AS choices[1 + skewed(i, salt, len(choices), 2)];
CREATE TEMP MACRO missing(i, salt, share, x) AS CASE WHEN chance(i, salt) >= share THEN x END;
CREATE TEMP MACRO day_in(i, salt, earliest, days) AS CAST(earliest AS date) + CAST(pick(i, salt, days) AS integer);
CREATE TEMP MACRO word(i, salt) AS ['love', 'night', 'blue', 'river', 'fire', 'summer', 'ghost', 'gold', 'rain', 'city', 'wild', 'echo',
    'paper', 'north', 'silver', 'morning', 'glass', 'thunder', 'velvet', 'road', 'ocean', 'neon', 'winter', 'honey'][1 + pick(i, salt, 24)];

CREATE TEMP MACRO country_code(n) AS chr(CAST(65 + n % 26 AS integer)) || chr(CAST(65 + (n // 26 + n * 7) % 26 AS integer));
CREATE TEMP MACRO artist_handle(n) AS word(n, 1) || '-' || word(n, 2) || '-' || n;
CREATE TEMP MACRO track_code(n) AS country_code(pick(n, 3, 60)) || lpad(CAST((n * 2654435761 + 12345) % 10000000000 AS text), 10, '0');
CREATE TEMP MACRO listener_id(n) AS CAST(md5('listener' || n) AS uuid);
CREATE TEMP MACRO playlist_id(n) AS CAST(hash(n + 1) >> 2 AS bigint);
CREATE TEMP MACRO address(n) AS word(n, 4) || '.' || word(n, 5) || n || one_of(n, 6, ['@example.com', '@example.org', '@mail.example.net']);

CREATE TABLE countries AS SELECT country_code(i) AS code, 'Country ' || i AS name,
    ['Europe', 'Americas', 'Asia', 'Africa', 'Oceania'][1 + i % 5] AS region
FROM range(60) r(i);

CREATE TABLE campaigns AS SELECT word(i, 7) || ' week ' || i AS name,
    CAST(day_in(i, 8, '2025-01-01', 350) AS timestamp) AS starts,
    CAST(day_in(i, 8, '2025-01-01', 350) + CAST(1 + pick(i, 9, 10) AS integer) AS timestamp) AS ends
FROM range(80) r(i);

CREATE TABLE rates AS SELECT country_code(i // 4) AS country,
    TIMESTAMP '2025-01-01' + to_months(CAST(i % 4 * 3 AS integer)) AS valid_from,
    TIMESTAMP '2025-04-01' + to_months(CAST(i % 4 * 3 AS integer)) AS valid_to,
    CAST((10 + pick(i, 10, 70)) * 0.0001 AS decimal(6, 4)) AS per_play
FROM range(240) r(i);

CREATE TABLE artists AS SELECT artist_handle(i) AS handle,
    missing(i, 11, 0.1, country_code(skewed(i, 12, 60, 2))) AS country,
    missing(i, 13, 0.35, 'Label ' || skewed(i, 14, 400, 3)) AS label,
    one_of(i, 15, ['pop', 'rock', 'hip hop', 'electronic', 'latin', 'country', 'jazz', 'classical', 'folk', 'metal']) AS genre
FROM range(scaled(30000)) r(i);

CREATE TABLE tracks AS SELECT track_code(i) AS isrc, artist_handle(skewed(i, 16, scaled(30000), 2)) AS artist,
    word(i, 17) || ' ' || word(i, 18) || one_of(i, 19, ['', ' song', ' again', ' (live)', ' (remix)']) AS title,
    CAST(90 + pick(i, 20, 330) AS integer) AS seconds,
    missing(i, 21, 0.03, DATE '2024-12-31' - CAST(skewed(i, 22, 20000, 3) AS integer)) AS released
FROM range(scaled(500000)) r(i);

CREATE TABLE track_tags AS SELECT DISTINCT track_code(pick(i, 23, scaled(500000))) AS isrc,
    one_of(i, 24, ['chill', 'party', 'workout', 'focus', 'sad', 'sleep', 'driving', 'acoustic']) || '/' || word(i, 25) AS tag
FROM range(scaled(1200000)) r(i) ORDER BY hash(isrc, tag);

CREATE TABLE listeners AS SELECT listener_id(i) AS id, address(i) AS email,
    missing(i, 26, 0.05, country_code(skewed(i, 27, 60, 3))) AS country,
    day_in(i, 28, '2019-01-01', 2190) AS joined,
    missing(i, 29, 0.3, CAST(1950 + pick(i, 30, 60) AS integer)) AS born,
    missing(i, 31, 0.7, listener_id(skewed(i, 32, scaled(400000), 4))) AS referrer
FROM range(scaled(400000)) r(i);

-- A listener has up to two, the second beginning after the first has ended.
CREATE TABLE subscriptions AS SELECT listener_id(i // 2) AS listener, one_of(i, 33, ['solo', 'family', 'student', 'duo']) AS plan,
    day_in(i, 34, '2024-09-01', 120) + CAST(i % 2 * 270 AS integer) AS starts,
    missing(i, 35, i % 2 * 0.7, day_in(i, 36, '2025-01-01', 140) + CAST(i % 2 * 270 AS integer)) AS ends,
    CAST(4.99 + pick(i, 37, 12) AS decimal(6, 2)) AS price
FROM range(scaled(400000) * 2) r(i) WHERE chance(i, 38) < 0.4;

CREATE TABLE follows AS SELECT DISTINCT listener_id(skewed(i, 39, scaled(400000), 1.5)) AS listener,
    artist_handle(skewed(i, 40, scaled(30000), 3)) AS artist
FROM range(scaled(2000000)) r(i) ORDER BY hash(listener, artist);

-- Typed by hand: some addresses have capitals, some come twice and some belong to no listener.
CREATE TABLE newsletter AS SELECT CASE WHEN chance(i, 41) < 0.2 THEN upper(address(n)) ELSE address(n) END AS email,
    one_of(i, 42, ['website', 'festival', 'partner', 'contest']) AS source
FROM (SELECT i, pick(i, 43, scaled(600000)) AS n FROM range(scaled(250000)) r(i));

CREATE TABLE playlists AS SELECT playlist_id(i) AS id, missing(i, 44, 0.02, listener_id(skewed(i, 45, scaled(400000), 2))) AS owner,
    word(i, 46) || ' ' || word(i, 47) || ' mix' AS name, chance(i, 48) < 0.4 AS public
FROM range(scaled(150000)) r(i);

CREATE TABLE playlist_tracks AS SELECT DISTINCT playlist_id(skewed(i, 49, scaled(150000), 1.3)) AS playlist,
    track_code(skewed(i, 50, scaled(500000), 3)) AS isrc
FROM range(scaled(2500000)) r(i) ORDER BY playlist, isrc;

-- A year's log, in order of time. Guests have no id, and a few tracks have left the catalogue.
CREATE TABLE plays AS SELECT TIMESTAMP '2025-01-01' + to_seconds(i * 31536000 // scaled(4000000)) AS played_at,
    missing(i, 51, 0.08, listener_id(skewed(i, 52, scaled(360000), 2))) AS listener,
    track_code(skewed(i, 53, scaled(520000), 4)) AS isrc,
    missing(i, 54, 0.55, playlist_id(skewed(i, 55, scaled(150000), 3))) AS playlist,
    CAST(1 + pick(i, 56, 300) AS integer) AS seconds,
    one_of(i, 57, ['phone', 'desktop', 'speaker', 'car', 'tv']) AS device
FROM range(scaled(4000000)) r(i);
