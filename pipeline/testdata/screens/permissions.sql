-- Permissions written as EXISTS, where the only parameter is in the subquery. The random test of screens runs
-- without the advised indexes, so those that let a load start from the parameter are declared here.

CREATE TABLE page (id INTEGER PRIMARY KEY, team_id INTEGER, owner_id INTEGER, title TEXT, published INTEGER, created_at INTEGER NOT NULL);
CREATE TABLE member (page_id INTEGER, user_id INTEGER, status TEXT, created_at INTEGER);
CREATE TABLE staff (team_id INTEGER NOT NULL, user_id INTEGER NOT NULL, PRIMARY KEY (team_id, user_id)) WITHOUT ROWID;
CREATE TABLE share (id INTEGER PRIMARY KEY, page_id INTEGER, team_id INTEGER);
CREATE INDEX page_team ON page (team_id, created_at);
CREATE INDEX page_owner ON page (owner_id, created_at);
CREATE INDEX member_user ON member (user_id);
CREATE INDEX staff_user ON staff (user_id);
CREATE INDEX share_team ON share (team_id);

-- name: by_member
SELECT id, title FROM page p WHERE EXISTS (SELECT 1 FROM member m WHERE m.page_id = p.id AND m.user_id = :id) ORDER BY created_at DESC, id DESC LIMIT :n;

-- name: unlimited
SELECT id, title FROM page WHERE published AND EXISTS (SELECT * FROM member WHERE user_id = :id AND (id = page_id)) ORDER BY title, id;

-- name: counted
SELECT count(*) AS n FROM page p WHERE EXISTS (SELECT 1 AS a FROM member m WHERE m.page_id = (p.id) AND m.user_id = :id LIMIT 1);

-- name: by_team
SELECT id FROM page p WHERE EXISTS (SELECT 1 FROM staff s WHERE s.team_id = p.team_id AND s.user_id = :id) ORDER BY created_at DESC, id DESC LIMIT :n;

-- name: by_share
SELECT id FROM page p WHERE EXISTS (SELECT 1 FROM share JOIN staff USING (team_id) WHERE share.page_id = p.id AND user_id = :id)
 ORDER BY created_at DESC, id DESC LIMIT :n;

-- name: own_or_shared
SELECT id FROM page p WHERE owner_id = :id OR EXISTS (SELECT 1 FROM member m WHERE m.page_id = p.id AND m.user_id = :id)
 ORDER BY created_at DESC, id DESC LIMIT :n;

-- name: joined_later
SELECT id FROM page p WHERE EXISTS (SELECT status AS s FROM member m WHERE m.page_id = p.id AND m.user_id = :id AND m.created_at >= p.created_at AND s = 'open')
 ORDER BY id LIMIT :n;

-- name: of_several
SELECT id FROM page p WHERE EXISTS (SELECT 1 FROM member m WHERE m.page_id = p.id AND m.user_id IN (:id, 3)) ORDER BY created_at, id;
