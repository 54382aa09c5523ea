-- SQL as people write it by hand, over text and composite keys, STRICT tables and awkward names.

CREATE TABLE org (id TEXT PRIMARY KEY NOT NULL, name TEXT NOT NULL) STRICT;
CREATE TABLE project (id TEXT PRIMARY KEY NOT NULL, org_id TEXT NOT NULL, name TEXT, created_at INTEGER NOT NULL) STRICT;
CREATE TABLE ticket (project_id TEXT, id INTEGER, status TEXT NOT NULL, user_id INTEGER, score ANY, data TEXT, created_at INTEGER NOT NULL,
  deleted_at INTEGER, is_open INTEGER AS (status = 'open'), PRIMARY KEY (project_id, id)) STRICT, WITHOUT ROWID;
CREATE INDEX ticket_live ON ticket (user_id, created_at) WHERE deleted_at IS NULL;
CREATE TABLE watch (user_id INTEGER NOT NULL, project_id TEXT NOT NULL, ticket_id INTEGER NOT NULL);
CREATE TABLE [Order Details] ([Order_id] INTEGER NOT NULL, `group` TEXT, "say ""hi""" TEXT, größe REAL);
CREATE TABLE 注文 (id INTEGER PRIMARY KEY, 名前 TEXT, 日付 INTEGER);

-- name: projects
SELECT p.id, p.name, count(t.id) AS tickets, count(*) FILTER (WHERE t.is_open) AS open -- counts; both of them
  FROM project p /* ; */ LEFT JOIN ticket t ON t.project_id = p.id
 GROUP BY p.id ORDER BY p.created_at DESC, p.id DESC LIMIT :n;

-- name: distinct_projects
SELECT DISTINCT p.id, p.name FROM project p JOIN ticket t ON t.project_id = p.id WHERE t.user_id = :id ORDER BY p.created_at, p.id;

-- name: mine
SELECT project_id, id FROM ticket WHERE user_id = :id AND deleted_at IS NULL ORDER BY created_at, project_id, id LIMIT :n;

-- name: cursor
SELECT project_id, id FROM ticket WHERE (project_id, id) > (:room, :id) ORDER BY project_id, id LIMIT :n;

-- name: watched
SELECT project_id, id FROM ticket WHERE (project_id, id) IN (SELECT project_id, ticket_id FROM watch WHERE user_id = :id) ORDER BY 1, 2;

-- name: in_values
SELECT id, name FROM project WHERE org_id IN (VALUES (:id), ('3')) ORDER BY id;

-- name: in_row_values
SELECT project_id, id FROM ticket WHERE (project_id, id) IN (VALUES ('1', :id), ('2', 5)) AND user_id NOT IN (VALUES (7)) ORDER BY 1, 2;

-- name: listed
SELECT p.id, p.name FROM json_each(:ids) j JOIN project p ON p.id = CAST(j.value AS TEXT) ORDER BY j.key;

-- name: postfix
SELECT id FROM project WHERE org_id = :id AND name NOT NULL AND NOT created_at + 1 NOT NULL = 0 ORDER BY id;

-- name: optional
SELECT project_id, id FROM ticket WHERE (:id = 0 OR user_id = :id) AND (:name IS NULL OR status <> :name) ORDER BY created_at, 1, 2 LIMIT :n;

-- name: leading_parentheses
SELECT o.name, t.id FROM ((org o JOIN project p ON p.org_id = o.id) JOIN ticket t ON t.project_id = p.id) WHERE o.id = :id ORDER BY p.id, t.id;

-- name: inner_parentheses
SELECT o.name, t.id FROM org o JOIN (project p LEFT JOIN ticket t ON t.project_id = p.id) ON p.org_id = o.id WHERE o.id = :id ORDER BY p.id, t.id;

-- name: left_parentheses
SELECT o.name, t.id FROM org o LEFT JOIN (project p JOIN ticket t ON t.project_id = p.id) ON p.org_id = o.id WHERE o.id = :id ORDER BY p.id, t.id;

-- name: ordered_aggregate
SELECT id, (SELECT json_group_array(json_object('id', id, 'score', score) ORDER BY created_at DESC, id) FROM ticket WHERE project_id = p.id) AS tickets
  FROM project p ORDER BY id LIMIT :n;

-- name: joined_aggregate
SELECT p.id, json_group_array(t.id ORDER BY t.id) FILTER (WHERE t.id IS NOT NULL) AS tickets
  FROM project p LEFT JOIN ticket t ON t.project_id = p.id WHERE p.org_id = :id GROUP BY p.id ORDER BY p.id;

-- name: keyed_object
SELECT id, (SELECT json_group_object(id, name ORDER BY id) FROM project WHERE org_id = org.id) AS projects FROM org ORDER BY id LIMIT :n;

-- name: json_paths
SELECT id, data -> '$' AS a, data ->> 'b' AS b FROM ticket WHERE project_id = :id AND EXISTS (SELECT 1 FROM json_each(data) WHERE value = 1) ORDER BY id;

-- name: dashboard
SELECT (SELECT count(*) FROM ticket WHERE user_id = :id) AS mine, (SELECT max(created_at) FROM project) AS newest,
       EXISTS (SELECT 1 FROM watch WHERE user_id = :id) AS watching;

-- name: recent
SELECT count(*) AS n, sum(CASE WHEN name > 'w2' THEN 1 ELSE 0 END) AS late FROM project WHERE created_at BETWEEN :id AND :id + 5;

-- name: bracketed
SELECT [d].`group`, "say ""hi""", sum(größe) AS "größe/~" FROM main.[Order Details] AS [d] WHERE [Order_id] = :id GROUP BY 1, 2 ORDER BY 1, 2;

-- name: japanese
SELECT 注文.名前, größe FROM 注文 JOIN "order details" ON order_id = 注文.id WHERE 名前 = :name ORDER BY 日付, 注文.id, "order details".rowid LIMIT :n;

-- name: japanese_by_date
SELECT id FROM 注文 ORDER BY 日付 DESC, id DESC LIMIT :n;

-- name: as_one_array
SELECT json_group_array(json_object('id', id, 'name', name)) AS projects FROM (SELECT * FROM project WHERE org_id = :id ORDER BY created_at, id LIMIT :n);
