-- The most played artists.
SELECT a.handle, a.genre, count(*) AS plays, sum(p.seconds) AS seconds
FROM plays p JOIN tracks t ON t.isrc = p.isrc JOIN artists a ON a.handle = t.artist
GROUP BY a.handle, a.genre
ORDER BY plays DESC, handle LIMIT 50;

-- Active listeners by region and month, with guests and unknown countries together.
SELECT coalesce(c.region, 'unknown') AS region, date_trunc('month', p.played_at) AS month,
    count(*) AS plays, count(DISTINCT p.listener) AS listeners
FROM plays p LEFT JOIN listeners l ON l.id = p.listener LEFT JOIN countries c ON c.code = l.country
GROUP BY 1, 2
ORDER BY 1, 2;

-- Listeners who played nothing in the last quarter, by the year they joined.
SELECT extract(year FROM l.joined) AS cohort, count(*) AS lapsed
FROM listeners l
WHERE NOT EXISTS (SELECT 1 FROM plays p WHERE p.listener = l.id AND p.played_at >= TIMESTAMP '2025-10-01')
GROUP BY 1
ORDER BY 1;

-- Tracks that are on a public playlist, by genre.
SELECT a.genre, count(*) AS tracks, avg(t.seconds) AS mean_length
FROM tracks t JOIN artists a ON a.handle = t.artist
WHERE t.isrc IN (SELECT pt.isrc FROM playlist_tracks pt JOIN playlists pl ON pl.id = pt.playlist WHERE pl.public)
GROUP BY a.genre
ORDER BY tracks DESC, genre;

-- The tags most heard in cars.
SELECT g.tag, count(*) AS plays, sum(p.seconds) AS seconds
FROM plays p JOIN track_tags g ON g.isrc = p.isrc
WHERE p.device = 'car'
GROUP BY g.tag
ORDER BY plays DESC, tag LIMIT 25;

-- Plays by the plan that the listener had that day.
SELECT coalesce(s.plan, 'free') AS plan, p.device, count(*) AS plays
FROM plays p LEFT JOIN subscriptions s
    ON s.listener = p.listener AND p.played_at >= s.starts AND (s.ends IS NULL OR p.played_at < s.ends)
GROUP BY 1, 2
ORDER BY 1, 2;

-- Television plays during each campaign.
SELECT c.name, count(*) AS plays, avg(p.seconds) AS mean_seconds
FROM campaigns c JOIN plays p ON p.played_at >= c.starts AND p.played_at < c.ends
WHERE p.device = 'tv'
GROUP BY c.name
ORDER BY plays DESC, name;

-- Royalties owed to each label, at the rate of the listener's country at the time.
SELECT coalesce(a.label, 'independent') AS label, sum(r.per_play) AS owed
FROM plays p
JOIN listeners l ON l.id = p.listener
JOIN rates r ON r.country = l.country AND p.played_at >= r.valid_from AND p.played_at < r.valid_to
JOIN tracks t ON t.isrc = p.isrc
JOIN artists a ON a.handle = t.artist
WHERE p.seconds >= 30
GROUP BY 1
ORDER BY owed DESC, label LIMIT 30;

-- Whom else the followers of jazz artists follow.
SELECT other.artist, count(DISTINCT other.listener) AS shared_fans
FROM artists a
JOIN follows f ON f.artist = a.handle
JOIN follows other ON other.listener = f.listener AND other.artist <> f.artist
WHERE a.genre = 'jazz'
GROUP BY other.artist
ORDER BY shared_fans DESC, artist LIMIT 20;

-- The newsletter list against the accounts.
SELECT coalesce(n.source, 'not on the list') AS source, count(*) AS addresses, count(l.id) AS with_account
FROM newsletter n FULL JOIN listeners l ON lower(n.email) = l.email
GROUP BY 1
ORDER BY 1;

-- Who brought in the most paying listeners.
SELECT r.email, count(DISTINCT l.id) AS referred, sum(s.price) AS monthly
FROM listeners r JOIN listeners l ON l.referrer = r.id JOIN subscriptions s ON s.listener = l.id
WHERE s.ends IS NULL
GROUP BY r.email
ORDER BY monthly DESC, email LIMIT 20;

-- The share of summer plays that came from the artist's followers.
SELECT a.genre, count(*) AS plays, count(f.listener) AS by_followers
FROM plays p
JOIN tracks t ON t.isrc = p.isrc
JOIN artists a ON a.handle = t.artist
LEFT JOIN follows f ON f.listener = p.listener AND f.artist = t.artist
WHERE p.played_at >= TIMESTAMP '2025-06-01' AND p.played_at < TIMESTAMP '2025-09-01'
GROUP BY a.genre
ORDER BY genre;

-- Plays of tracks that have left the catalogue.
SELECT p.device, count(*) AS plays, count(DISTINCT p.isrc) AS tracks
FROM plays p LEFT JOIN tracks t ON t.isrc = p.isrc
WHERE t.isrc IS NULL
GROUP BY p.device
ORDER BY device;

-- December's top three tracks in each region.
WITH counted AS (
    SELECT c.region, p.isrc, count(*) AS plays
    FROM plays p JOIN listeners l ON l.id = p.listener JOIN countries c ON c.code = l.country
    WHERE p.played_at >= TIMESTAMP '2025-12-01'
    GROUP BY c.region, p.isrc
), ranked AS (
    SELECT *, row_number() OVER (PARTITION BY region ORDER BY plays DESC, isrc) AS place FROM counted
)
SELECT r.region, r.place, t.title, t.artist, r.plays
FROM ranked r JOIN tracks t ON t.isrc = r.isrc
WHERE r.place <= 3
ORDER BY region, place;

-- The longest public playlists, and who made them.
SELECT pl.id, pl.name, l.email, count(*) AS tracks, count(DISTINCT t.artist) AS artists, sum(t.seconds) AS seconds
FROM playlists pl
JOIN playlist_tracks pt ON pt.playlist = pl.id
JOIN tracks t ON t.isrc = pt.isrc
LEFT JOIN listeners l ON l.id = pl.owner
WHERE pl.public
GROUP BY pl.id, pl.name, l.email
ORDER BY seconds DESC, id LIMIT 25;

-- Subscribers who have never made a playlist, by country.
SELECT l.country, count(*) AS listeners, avg(2025 - l.born) AS mean_age
FROM listeners l
WHERE l.id NOT IN (SELECT owner FROM playlists WHERE owner IS NOT NULL)
    AND EXISTS (SELECT 1 FROM subscriptions s WHERE s.listener = l.id AND s.ends IS NULL)
GROUP BY l.country
ORDER BY listeners DESC, country;

-- How often live recordings and remixes are skipped, by decade.
SELECT CAST(extract(year FROM t.released) AS integer) / 10 * 10 AS decade, count(*) AS plays,
    count(*) FILTER (WHERE p.seconds * 4 < t.seconds) AS skipped
FROM plays p JOIN tracks t ON t.isrc = p.isrc
WHERE t.title LIKE '%(live)%' OR t.title LIKE '%(remix)%'
GROUP BY 1
ORDER BY 1;

-- Listeners who heard over five times their country's mean.
WITH heard AS (
    SELECT l.id, l.country, sum(p.seconds) AS seconds
    FROM listeners l JOIN plays p ON p.listener = l.id
    GROUP BY l.id, l.country
)
SELECT c.name, count(*) AS heavy_listeners, max(h.seconds) AS most
FROM heard h JOIN countries c ON c.code = h.country
WHERE h.seconds > 5 * (SELECT avg(seconds) FROM heard peers WHERE peers.country = h.country)
GROUP BY c.name
ORDER BY heavy_listeners DESC, name;

-- Plays from a playlist: whose it is, and whether the track is still on it.
SELECT CASE WHEN pl.owner IS NULL THEN 'editorial' WHEN pl.owner = p.listener THEN 'own' ELSE 'shared' END AS kind,
    count(*) AS plays, count(pt.isrc) AS still_listed
FROM plays p
JOIN playlists pl ON pl.id = p.playlist
LEFT JOIN playlist_tracks pt ON pt.playlist = p.playlist AND pt.isrc = p.isrc
GROUP BY 1
ORDER BY 1;

-- The tags that share playlists with one label's recent tracks.
SELECT g.tag, count(*) AS pairings
FROM artists a
JOIN tracks t ON t.artist = a.handle
JOIN playlist_tracks ours ON ours.isrc = t.isrc
JOIN playlist_tracks theirs ON theirs.playlist = ours.playlist AND theirs.isrc <> ours.isrc
JOIN track_tags g ON g.isrc = theirs.isrc
WHERE a.label = 'Label 0' AND t.released >= DATE '2024-01-01'
GROUP BY g.tag
ORDER BY pairings DESC, tag LIMIT 20;
