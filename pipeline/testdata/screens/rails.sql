-- Screens written in the style of Active Record. They are not its output.

CREATE TABLE "users" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "email" varchar COLLATE NOCASE NOT NULL, "name" varchar, "admin" boolean DEFAULT 0 NOT NULL);
CREATE TABLE "rooms" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "name" varchar, "public" boolean NOT NULL, "updated_at" datetime(6) NOT NULL);
CREATE TABLE "memberships" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "room_id" integer NOT NULL, "user_id" integer NOT NULL, "read_at" datetime(6));
CREATE TABLE "messages" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "room_id" integer NOT NULL, "user_id" integer, "parent_id" integer, "body" text, "pinned" boolean NOT NULL, "status" varchar, "created_at" datetime(6) NOT NULL, "deleted_at" datetime(6));
CREATE TABLE "follows" ("follower_id" integer NOT NULL, "followed_id" integer NOT NULL);
CREATE TABLE "taggings" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "tag_id" integer, "taggable_type" varchar, "taggable_id" integer);
CREATE TABLE "tags" ("id" integer PRIMARY KEY AUTOINCREMENT NOT NULL, "name" varchar);
CREATE UNIQUE INDEX "index_memberships_on_room_id_and_user_id" ON "memberships" ("room_id", "user_id");
CREATE INDEX "index_messages_on_room_id" ON "messages" ("room_id");
CREATE INDEX "index_messages_on_user_id" ON "messages" ("user_id");
CREATE INDEX "index_taggings_on_taggable" ON "taggings" ("taggable_type", "taggable_id");

-- name: room
SELECT "messages".*, "users"."name" FROM "messages" LEFT OUTER JOIN "users" ON "users"."id" = "messages"."user_id"
 WHERE "messages"."deleted_at" IS NULL AND "messages"."room_id" = :id
 ORDER BY "messages"."created_at" DESC, "messages"."id" DESC LIMIT :n /*action='show',controller='rooms'*/;

-- name: everything
SELECT "messages".*, "users"."name" FROM "messages" INNER JOIN "users" ON "users"."id" = "messages"."user_id"
 WHERE "messages"."deleted_at" IS NULL AND "messages"."status" = 'open' ORDER BY "messages"."created_at" DESC, "messages"."id" DESC LIMIT :n;

-- name: pinned_first
SELECT "messages"."id" FROM "messages" ORDER BY "messages"."pinned" DESC, "messages"."created_at" ASC, "messages"."id" ASC LIMIT :n OFFSET 2;

-- name: feed
SELECT "messages".* FROM "messages" WHERE (user_id IN (SELECT followed_id FROM follows WHERE follower_id = :id) OR user_id = :id)
 ORDER BY "messages"."created_at" DESC, "messages"."id" DESC LIMIT :n;

-- name: inbox
SELECT "messages"."id", "rooms"."name" FROM "messages" INNER JOIN "rooms" ON "rooms"."id" = "messages"."room_id"
 INNER JOIN "memberships" ON "memberships"."room_id" = "rooms"."id" WHERE "memberships"."user_id" = :id
 ORDER BY "messages"."created_at" DESC, "messages"."id" DESC LIMIT :n;

-- name: sidebar
SELECT rooms.*, (SELECT COUNT(*) FROM messages WHERE messages.room_id = rooms.id AND messages.created_at > COALESCE(memberships.read_at, '')) AS unread,
       (SELECT body FROM messages WHERE room_id = rooms.id ORDER BY created_at DESC, id DESC LIMIT 1) AS preview
  FROM "rooms" INNER JOIN "memberships" ON "rooms"."id" = "memberships"."room_id" WHERE "memberships"."user_id" = :id
 ORDER BY LOWER(name), rooms.id;

-- name: unread_by_room
SELECT COUNT("messages"."id") AS "count_id", "memberships"."room_id" AS "memberships_room_id" FROM "memberships"
  LEFT JOIN messages ON messages.room_id = memberships.room_id AND (memberships.read_at IS NULL OR messages.created_at > memberships.read_at)
 WHERE "memberships"."user_id" = :id GROUP BY "memberships"."room_id" ORDER BY 2;

-- name: unread_total
SELECT COUNT(*) FROM "messages" INNER JOIN "memberships" ON "memberships"."room_id" = "messages"."room_id"
 WHERE "memberships"."user_id" = :id AND (messages.created_at > memberships.read_at);

-- name: permitted
SELECT "rooms".* FROM "rooms" WHERE ("rooms"."public" = TRUE OR EXISTS (SELECT 1 FROM "memberships" WHERE room_id = rooms.id AND user_id = :id))
 ORDER BY "rooms"."updated_at" DESC, "rooms"."id" DESC LIMIT :n;

-- name: permitted_or_admin
SELECT "messages"."id" FROM "messages" WHERE room_id = :room AND (user_id = :id OR EXISTS (SELECT 1 FROM users WHERE users.id = :id AND admin))
 ORDER BY id DESC LIMIT :n;

-- name: permitted_by_union
SELECT "rooms"."id" FROM "rooms" WHERE "rooms"."id" IN (SELECT room_id FROM memberships WHERE user_id = :id UNION SELECT room_id FROM messages WHERE user_id = :id) ORDER BY 1;

-- name: tagged
SELECT DISTINCT "messages".* FROM "messages" INNER JOIN "taggings" ON "taggings"."taggable_type" = 'Post' AND "taggings"."taggable_id" = "messages"."id"
 INNER JOIN "tags" ON "tags"."id" = "taggings"."tag_id" WHERE "tags"."name" = :name ORDER BY "messages"."id" DESC LIMIT :n;

-- name: all_tags
SELECT "messages"."id" FROM "messages" WHERE "messages"."id" IN
  (SELECT taggable_id FROM taggings WHERE taggable_type = 'Post' AND tag_id IN (:id, 2) GROUP BY taggable_id HAVING COUNT(DISTINCT tag_id) = 2) ORDER BY 1;

-- name: tag_names
SELECT messages.id, GROUP_CONCAT(tags.name, ', ' ORDER BY tags.name) AS names FROM "messages"
  LEFT OUTER JOIN "taggings" ON "taggings"."taggable_type" = 'Post' AND "taggings"."taggable_id" = "messages"."id"
  LEFT OUTER JOIN "tags" ON "tags"."id" = "taggings"."tag_id" GROUP BY "messages"."id" ORDER BY messages.created_at DESC, messages.id DESC LIMIT :n;

-- name: polymorphic
SELECT taggings.id, CASE taggable_type WHEN 'Post' THEN messages.body ELSE rooms.name END AS subject FROM taggings
  LEFT JOIN messages ON taggable_type = 'Post' AND messages.id = taggable_id LEFT JOIN rooms ON taggable_type = 'Room' AND rooms.id = taggable_id
 WHERE tag_id = :id ORDER BY taggings.id DESC LIMIT :n;

-- name: missing
SELECT "rooms".* FROM "rooms" LEFT OUTER JOIN "messages" ON "messages"."room_id" = "rooms"."id" WHERE "messages"."id" IS NULL ORDER BY rooms.id DESC LIMIT :n;

-- name: latest_by_anti_join
SELECT m.id FROM messages m LEFT JOIN messages later ON later.room_id = m.room_id AND later.id > m.id WHERE later.id IS NULL ORDER BY m.id DESC LIMIT :n;

-- name: latest_by_in
SELECT "messages".* FROM "messages" WHERE "messages"."id" IN (SELECT MAX(id) FROM "messages" GROUP BY "messages"."room_id") ORDER BY id DESC LIMIT :n;

-- name: latest_by_join
SELECT rooms.id, m.body FROM rooms LEFT JOIN messages m ON m.id = (SELECT MAX(id) FROM messages WHERE room_id = rooms.id)
 ORDER BY rooms.updated_at DESC, rooms.id DESC LIMIT :n;

-- name: latest_by_bare_column
SELECT room_id, MAX(id) AS id, body FROM messages GROUP BY room_id ORDER BY room_id LIMIT :n;

-- name: threads
SELECT messages.id, COUNT(replies.id) AS replies FROM messages LEFT JOIN messages replies ON replies.parent_id = messages.id
 WHERE messages.room_id = :id AND messages.parent_id IS NOT NULL GROUP BY messages.id ORDER BY messages.id LIMIT :n;

-- name: any
SELECT 1 AS one FROM "memberships" WHERE "memberships"."room_id" = :room AND "memberships"."user_id" = :id LIMIT 1;

-- name: by_email
SELECT "users".* FROM "users" WHERE LOWER("users"."email") = LOWER(:name) ORDER BY "users"."id" ASC LIMIT 1;

-- name: by_name
SELECT "users".* FROM "users" WHERE "users"."name" = :name COLLATE NOCASE ORDER BY "users"."id";

-- name: directory
SELECT "users".* FROM "users" ORDER BY name COLLATE NOCASE, id LIMIT :n;

-- name: per_day
SELECT COUNT(*) AS "count_all", DATE(created_at) AS "date_created_at" FROM "messages" WHERE room_id = :id GROUP BY DATE(created_at) ORDER BY 2;

-- name: statuses
SELECT DISTINCT "messages"."status" FROM "messages" WHERE room_id = :id ORDER BY LOWER(status), status;

-- name: none
SELECT "users".* FROM "users" WHERE (1=0) AND "users"."id" IN () ORDER BY id;

-- name: capped_count
SELECT COUNT(*) FROM (SELECT 1 AS one FROM "messages" WHERE "messages"."room_id" = :id LIMIT 3) subquery_for_count;

-- name: distinct_count
SELECT COUNT(count_column) FROM (SELECT DISTINCT "messages"."user_id" AS count_column FROM "messages" WHERE "messages"."room_id" = :id) subquery_for_count;

-- name: distinct_by_author
SELECT DISTINCT "messages".* FROM "messages" LEFT OUTER JOIN "users" ON "users"."id" = "messages"."user_id"
 INNER JOIN "memberships" ON "memberships"."room_id" = "messages"."room_id" WHERE "memberships"."user_id" = :id
 ORDER BY "users"."name", "messages"."id" LIMIT :n;

-- name: distinct_by_membership
SELECT DISTINCT "rooms".* FROM "rooms" INNER JOIN "memberships" ON "memberships"."room_id" = "rooms"."id" WHERE "memberships"."user_id" = :id
 ORDER BY "memberships"."read_at" DESC, "rooms"."id" LIMIT :n;
