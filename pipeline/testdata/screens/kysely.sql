-- What kysely 0.28.21 compiles for SQLite, unedited. Above each query is the call that made it.

CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, invited_by INTEGER);
CREATE TABLE profiles (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL UNIQUE, bio TEXT, settings TEXT CHECK (json_valid(settings)), avatar BLOB);
CREATE TABLE posts (id INTEGER PRIMARY KEY, author_id INTEGER, title TEXT NOT NULL, published INTEGER NOT NULL, created_at INTEGER NOT NULL);
CREATE TABLE comments (id INTEGER PRIMARY KEY, post_id INTEGER NOT NULL, author_id INTEGER, body TEXT, score REAL);
CREATE TABLE tags (id TEXT PRIMARY KEY NOT NULL, label TEXT);
CREATE TABLE post_tags (post_id INTEGER NOT NULL, tag_id TEXT NOT NULL, PRIMARY KEY (post_id, tag_id));

-- name: array
--   db.selectFrom("users").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("posts").select(["posts.id", "title"])
--     .whereRef("author_id", "=", "users.id")).as("posts")]).orderBy("id").limit(5)
-- default: 1 = 5
select "id", (select coalesce(json_group_array(json_object('id', "agg"."id", 'title', "agg"."title")), '[]') from (select "posts"."id", "title" from "posts" where "author_id" = "users"."id") as agg) as "posts" from "users" order by "id" limit ?;

-- name: array_ordered
--   db.selectFrom("users").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("posts").select(["posts.id as post_id", "posts.title"])
--     .whereRef("author_id", "=", "users.id").orderBy("posts.title").orderBy("posts.id")).as("posts")]).where("id", "=", 2)
-- default: 1 = 2
select "id", (select coalesce(json_group_array(json_object('post_id', "agg"."post_id", 'title', "agg"."title")), '[]') from (select "posts"."id" as "post_id", "posts"."title" from "posts" where "author_id" = "users"."id" order by "posts"."title", "posts"."id") as agg) as "posts" from "users" where "id" = ?;

-- name: array_page
--   db.selectFrom("users").selectAll("users").select((eb) => jsonArrayFrom(eb.selectFrom("posts").select(["id", "title"])
--     .whereRef("author_id", "=", "users.id").where("published", "=", 1).orderBy("created_at", "desc").orderBy("id", "desc").limit(2).offset(1))
--     .as("posts")).orderBy("name").orderBy("id").limit(4).offset(1)
-- default: 1 = 1
-- default: 2 = 2
-- default: 3 = 1
-- default: 4 = 4
-- default: 5 = 1
select "users".*, (select coalesce(json_group_array(json_object('id', "agg"."id", 'title', "agg"."title")), '[]') from (select "id", "title" from "posts" where "author_id" = "users"."id" and "published" = ? order by "created_at" desc, "id" desc limit ? offset ?) as agg) as "posts" from "users" order by "name", "id" limit ? offset ?;

-- name: array_bare_limit
--   db.selectFrom("posts").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("comments").select("body")
--     .whereRef("post_id", "=", "posts.id").limit(2)).as("comments")]).orderBy("id").limit(5)
-- default: 1 = 2
-- default: 2 = 5
select "id", (select coalesce(json_group_array(json_object('body', "agg"."body")), '[]') from (select "body" from "comments" where "post_id" = "posts"."id" limit ?) as agg) as "comments" from "posts" order by "id" limit ?;

-- name: object
--   db.selectFrom("posts").select((eb) => ["id", jsonObjectFrom(eb.selectFrom("users").select(["users.id", "name"])
--     .whereRef("users.id", "=", "posts.author_id")).as("author")]).orderBy("id", "desc").limit(5)
-- default: 1 = 5
select "id", (select json_object('id', "obj"."id", 'name', "obj"."name") from (select "users"."id", "name" from "users" where "users"."id" = "posts"."author_id") as obj) as "author" from "posts" order by "id" desc limit ?;

-- name: object_latest
--   db.selectFrom("users").select((eb) => ["id", jsonObjectFrom(eb.selectFrom("posts").select(["id", "title"])
--     .whereRef("author_id", "=", "users.id").orderBy("created_at", "desc").orderBy("id", "desc").limit(1)).as("latest")]).orderBy("id").limit(5)
-- default: 1 = 1
-- default: 2 = 5
select "id", (select json_object('id', "obj"."id", 'title', "obj"."title") from (select "id", "title" from "posts" where "author_id" = "users"."id" order by "created_at" desc, "id" desc limit ?) as obj) as "latest" from "users" order by "id" limit ?;

-- name: two_levels
--   db.selectFrom("posts").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("comments").select((eb) => ["id", "body",
--     jsonObjectFrom(eb.selectFrom("users").select(["id", "name"]).whereRef("users.id", "=", "comments.author_id")).as("author")])
--     .whereRef("post_id", "=", "posts.id").orderBy("id", "desc").limit(3)).as("comments")]).orderBy("id").limit(5)
-- default: 1 = 3
-- default: 2 = 5
select "id", (select coalesce(json_group_array(json_object('id', "agg"."id", 'body', "agg"."body", 'author', "agg"."author")), '[]') from (select "id", "body", (select json_object('id', "obj"."id", 'name', "obj"."name") from (select "id", "name" from "users" where "users"."id" = "comments"."author_id") as obj) as "author" from "comments" where "post_id" = "posts"."id" order by "id" desc limit ?) as agg) as "comments" from "posts" order by "id" limit ?;

-- name: three_levels
--   db.selectFrom("users").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("posts").select((eb) => ["id",
--     jsonArrayFrom(eb.selectFrom("comments").select((eb) => ["body",
--       jsonObjectFrom(eb.selectFrom("users as u").select("name").whereRef("u.id", "=", "comments.author_id")).as("author")])
--     .whereRef("post_id", "=", "posts.id").orderBy("id").limit(2)).as("comments")])
--     .whereRef("author_id", "=", "users.id").orderBy("id", "desc").limit(2)).as("posts")]).orderBy("id").limit(5)
-- default: 1 = 2
-- default: 2 = 2
-- default: 3 = 5
select "id", (select coalesce(json_group_array(json_object('id', "agg"."id", 'comments', "agg"."comments")), '[]') from (select "id", (select coalesce(json_group_array(json_object('body', "agg"."body", 'author', "agg"."author")), '[]') from (select "body", (select json_object('name', "obj"."name") from (select "name" from "users" as "u" where "u"."id" = "comments"."author_id") as obj) as "author" from "comments" where "post_id" = "posts"."id" order by "id" limit ?) as agg) as "comments" from "posts" where "author_id" = "users"."id" order by "id" desc limit ?) as agg) as "posts" from "users" order by "id" limit ?;

-- name: two_levels_unordered
--   db.selectFrom("users").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("posts").select((eb) => ["id",
--     jsonArrayFrom(eb.selectFrom("comments").select("body").whereRef("post_id", "=", "posts.id")).as("comments")])
--     .whereRef("author_id", "=", "users.id")).as("posts")]).orderBy("id").limit(5)
-- default: 1 = 5
select "id", (select coalesce(json_group_array(json_object('id', "agg"."id", 'comments', "agg"."comments")), '[]') from (select "id", (select coalesce(json_group_array(json_object('body', "agg"."body")), '[]') from (select "body" from "comments" where "post_id" = "posts"."id") as agg) as "comments" from "posts" where "author_id" = "users"."id") as agg) as "posts" from "users" order by "id" limit ?;

-- name: many_to_many
--   db.selectFrom("posts").select((eb) => ["id", jsonArrayFrom(eb.selectFrom("tags")
--     .innerJoin("post_tags", "post_tags.tag_id", "tags.id").select(["tags.id", "tags.label"]).whereRef("post_tags.post_id", "=", "posts.id")
--     .orderBy("tags.id")).as("tags")]).orderBy("id").limit(5)
-- default: 1 = 5
select "id", (select coalesce(json_group_array(json_object('id', "agg"."id", 'label', "agg"."label")), '[]') from (select "tags"."id", "tags"."label" from "tags" inner join "post_tags" on "post_tags"."tag_id" = "tags"."id" where "post_tags"."post_id" = "posts"."id" order by "tags"."id") as agg) as "tags" from "posts" order by "id" limit ?;

-- name: extras
--   db.selectFrom("posts").select((eb) => ["id", jsonBuildObject({ title: eb.ref("title"), loud: sql`upper(title)` }).as("head"),
--     eb.selectFrom("comments").select(eb.fn.countAll().as("n")).whereRef("post_id", "=", "posts.id").as("n"),
--     jsonArrayFrom(eb.selectFrom("comments").select((eb) => ["author_id", eb.fn.countAll().as("n")]).whereRef("post_id", "=", "posts.id")
--     .groupBy("author_id").orderBy("author_id")).as("by_author")]).orderBy("id").limit(5)
-- default: 1 = 5
select "id", json_object('title', "title", 'loud', upper(title)) as "head", (select count(*) as "n" from "comments" where "post_id" = "posts"."id") as "n", (select coalesce(json_group_array(json_object('author_id', "agg"."author_id", 'n', "agg"."n")), '[]') from (select "author_id", count(*) as "n" from "comments" where "post_id" = "posts"."id" group by "author_id" order by "author_id") as agg) as "by_author" from "posts" order by "id" limit ?;

-- name: uncorrelated
--   db.selectNoFrom((eb) => [jsonArrayFrom(eb.selectFrom("posts").select("title").orderBy("id", "desc").limit(3)).as("posts"),
--     jsonObjectFrom(eb.selectFrom("users").select("name").where("id", "=", 2)).as("me")])
-- default: 1 = 3
-- default: 2 = 2
select (select coalesce(json_group_array(json_object('title', "agg"."title")), '[]') from (select "title" from "posts" order by "id" desc limit ?) as agg) as "posts", (select json_object('name', "obj"."name") from (select "name" from "users" where "id" = ?) as obj) as "me";
