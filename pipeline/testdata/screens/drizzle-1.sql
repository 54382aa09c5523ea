-- What drizzle-orm 1.0.0-rc.6 compiles for SQLite, unedited. Above each query is the call that made it.

CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, invited_by INTEGER);
CREATE TABLE profiles (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL UNIQUE, bio TEXT, settings TEXT CHECK (json_valid(settings)), avatar BLOB);
CREATE TABLE posts (id INTEGER PRIMARY KEY, author_id INTEGER, title TEXT NOT NULL, published INTEGER NOT NULL, created_at INTEGER NOT NULL);
CREATE TABLE comments (id INTEGER PRIMARY KEY, post_id INTEGER NOT NULL, author_id INTEGER, body TEXT, score REAL);
CREATE TABLE tags (id TEXT PRIMARY KEY NOT NULL, label TEXT);
CREATE TABLE post_tags (post_id INTEGER NOT NULL, tag_id TEXT NOT NULL, PRIMARY KEY (post_id, tag_id));

-- name: many
--   db.query.users.findMany({ with: { posts: true } })
select "d0"."id" as "id", "d0"."name" as "name", "d0"."invited_by" as "invitedBy", (select json_group_array(json_object('id', "id", 'authorId', "authorId", 'title', "title", 'published', "published", 'createdAt', "createdAt")) as "r" from (select "d1"."id" as "id", "d1"."author_id" as "authorId", "d1"."title" as "title", "d1"."published" as "published", "d1"."created_at" as "createdAt" from "posts" as "d1" where "d0"."id" = "d1"."author_id") as "t") as "posts" from "users" as "d0";

-- name: first
--   db.query.users.findFirst({ where: { id: 2 }, with: { posts: true, profile: true, inviter: true } })
-- default: 1 = 1
-- default: 2 = 1
-- default: 3 = 2
-- default: 4 = 1
select "d0"."id" as "id", "d0"."name" as "name", "d0"."invited_by" as "invitedBy", (select json_group_array(json_object('id', "id", 'authorId', "authorId", 'title', "title", 'published', "published", 'createdAt', "createdAt")) as "r" from (select "d1"."id" as "id", "d1"."author_id" as "authorId", "d1"."title" as "title", "d1"."published" as "published", "d1"."created_at" as "createdAt" from "posts" as "d1" where "d0"."id" = "d1"."author_id") as "t") as "posts", (select json_object('id', "id", 'userId', "userId", 'bio', "bio", 'settings', "settings", 'avatar', "avatar") as "r" from (select "d1"."id" as "id", "d1"."user_id" as "userId", "d1"."bio" as "bio", "d1"."settings" as "settings", "d1"."avatar" as "avatar" from "profiles" as "d1" where "d0"."id" = "d1"."user_id" limit ?) as "t") as "profile", (select json_object('id', "id", 'name', "name", 'invitedBy', "invitedBy") as "r" from (select "d1"."id" as "id", "d1"."name" as "name", "d1"."invited_by" as "invitedBy" from "users" as "d1" where "d0"."invited_by" = "d1"."id" limit ?) as "t") as "inviter" from "users" as "d0" where "d0"."id" = ? limit ?;

-- name: many_ordered
--   db.query.users.findMany({ orderBy: { id: "asc" }, limit: 5, with: { posts: { orderBy: { createdAt: "desc", id: "desc" } } } })
-- default: 1 = 5
select "d0"."id" as "id", "d0"."name" as "name", "d0"."invited_by" as "invitedBy", (select json_group_array(json_object('id', "id", 'authorId', "authorId", 'title', "title", 'published', "published", 'createdAt', "createdAt")) as "r" from (select "d1"."id" as "id", "d1"."author_id" as "authorId", "d1"."title" as "title", "d1"."published" as "published", "d1"."created_at" as "createdAt" from "posts" as "d1" where "d0"."id" = "d1"."author_id" order by "d1"."created_at" desc, "d1"."id" desc) as "t") as "posts" from "users" as "d0" order by "d0"."id" asc limit ?;

-- name: many_page
--   db.query.users.findMany({ orderBy: { name: "asc", id: "asc" }, limit: 4, offset: 1,
--     with: { posts: { where: { published: true }, orderBy: { createdAt: "desc", id: "desc" }, limit: 2, offset: 1 } } })
-- default: 1 = 1
-- default: 2 = 2
-- default: 3 = 1
-- default: 4 = 4
-- default: 5 = 1
select "d0"."id" as "id", "d0"."name" as "name", "d0"."invited_by" as "invitedBy", (select json_group_array(json_object('id', "id", 'authorId', "authorId", 'title', "title", 'published', "published", 'createdAt', "createdAt")) as "r" from (select "d1"."id" as "id", "d1"."author_id" as "authorId", "d1"."title" as "title", "d1"."published" as "published", "d1"."created_at" as "createdAt" from "posts" as "d1" where (("d1"."published" = ?) and ("d0"."id" = "d1"."author_id")) order by "d1"."created_at" desc, "d1"."id" desc limit ? offset ?) as "t") as "posts" from "users" as "d0" order by "d0"."name" asc, "d0"."id" asc limit ? offset ?;

-- name: many_bare_limit
--   db.query.posts.findMany({ orderBy: { id: "asc" }, limit: 5, with: { comments: { limit: 2 } } })
-- default: 1 = 2
-- default: 2 = 5
select "d0"."id" as "id", "d0"."author_id" as "authorId", "d0"."title" as "title", "d0"."published" as "published", "d0"."created_at" as "createdAt", (select json_group_array(json_object('id', "id", 'postId', "postId", 'authorId', "authorId", 'body', "body", 'score', "score")) as "r" from (select "d1"."id" as "id", "d1"."post_id" as "postId", "d1"."author_id" as "authorId", "d1"."body" as "body", "d1"."score" as "score" from "comments" as "d1" where "d0"."id" = "d1"."post_id" limit ?) as "t") as "comments" from "posts" as "d0" order by "d0"."id" asc limit ?;

-- name: where_related
--   db.query.posts.findMany({ orderBy: { id: "asc" }, limit: 5, where: { comments: { score: { gt: 1 } }, tags: true }, with: { author: true } })
-- default: 1 = 1
-- default: 2 = 1
-- default: 3 = 5
select "d0"."id" as "id", "d0"."author_id" as "authorId", "d0"."title" as "title", "d0"."published" as "published", "d0"."created_at" as "createdAt", (select json_object('id', "id", 'name', "name", 'invitedBy', "invitedBy") as "r" from (select "d1"."id" as "id", "d1"."name" as "name", "d1"."invited_by" as "invitedBy" from "users" as "d1" where "d0"."author_id" = "d1"."id" limit ?) as "t") as "author" from "posts" as "d0" where ((exists (select * from "comments" as "f0" where (("d0"."id" = "f0"."post_id") and ("f0"."score" > ?)))) and (exists (select * from "tags" as "f0" inner join "post_tags" as "ft0" on "ft0"."tag_id" = "f0"."id" where "d0"."id" = "ft0"."post_id"))) order by "d0"."id" asc limit ?;

-- name: two_levels
--   db.query.posts.findMany({ orderBy: { id: "asc" }, limit: 5, with: { comments: { orderBy: { id: "desc" }, limit: 3, with: { author: true } } } })
-- default: 1 = 1
-- default: 2 = 3
-- default: 3 = 5
select "d0"."id" as "id", "d0"."author_id" as "authorId", "d0"."title" as "title", "d0"."published" as "published", "d0"."created_at" as "createdAt", (select json_group_array(json_object('id', "id", 'postId', "postId", 'authorId', "authorId", 'body', "body", 'score', "score", 'author', jsonb("author"))) as "r" from (select "d1"."id" as "id", "d1"."post_id" as "postId", "d1"."author_id" as "authorId", "d1"."body" as "body", "d1"."score" as "score", (select jsonb_object('id', "id", 'name', "name", 'invitedBy', "invitedBy") as "r" from (select "d2"."id" as "id", "d2"."name" as "name", "d2"."invited_by" as "invitedBy" from "users" as "d2" where "d1"."author_id" = "d2"."id" limit ?) as "t") as "author" from "comments" as "d1" where "d0"."id" = "d1"."post_id" order by "d1"."id" desc limit ?) as "t") as "comments" from "posts" as "d0" order by "d0"."id" asc limit ?;

-- name: three_levels
--   db.query.users.findMany({ orderBy: { id: "asc" }, limit: 5, with: { posts: { orderBy: { id: "desc" }, limit: 2,
--     with: { comments: { orderBy: { id: "asc" }, limit: 2, with: { author: true } } } } } })
-- default: 1 = 1
-- default: 2 = 2
-- default: 3 = 2
-- default: 4 = 5
select "d0"."id" as "id", "d0"."name" as "name", "d0"."invited_by" as "invitedBy", (select json_group_array(json_object('id', "id", 'authorId', "authorId", 'title', "title", 'published', "published", 'createdAt', "createdAt", 'comments', jsonb("comments"))) as "r" from (select "d1"."id" as "id", "d1"."author_id" as "authorId", "d1"."title" as "title", "d1"."published" as "published", "d1"."created_at" as "createdAt", (select jsonb_group_array(json_object('id', "id", 'postId', "postId", 'authorId', "authorId", 'body', "body", 'score', "score", 'author', jsonb("author"))) as "r" from (select "d2"."id" as "id", "d2"."post_id" as "postId", "d2"."author_id" as "authorId", "d2"."body" as "body", "d2"."score" as "score", (select jsonb_object('id', "id", 'name', "name", 'invitedBy', "invitedBy") as "r" from (select "d3"."id" as "id", "d3"."name" as "name", "d3"."invited_by" as "invitedBy" from "users" as "d3" where "d2"."author_id" = "d3"."id" limit ?) as "t") as "author" from "comments" as "d2" where "d1"."id" = "d2"."post_id" order by "d2"."id" asc limit ?) as "t") as "comments" from "posts" as "d1" where "d0"."id" = "d1"."author_id" order by "d1"."id" desc limit ?) as "t") as "posts" from "users" as "d0" order by "d0"."id" asc limit ?;

-- name: three_levels_unordered
--   db.query.users.findMany({ orderBy: { id: "asc" }, limit: 5, with: { posts: { with: { comments: { with: { author: true } } } } } })
-- default: 1 = 1
-- default: 2 = 5
select "d0"."id" as "id", "d0"."name" as "name", "d0"."invited_by" as "invitedBy", (select json_group_array(json_object('id', "id", 'authorId', "authorId", 'title', "title", 'published', "published", 'createdAt', "createdAt", 'comments', jsonb("comments"))) as "r" from (select "d1"."id" as "id", "d1"."author_id" as "authorId", "d1"."title" as "title", "d1"."published" as "published", "d1"."created_at" as "createdAt", (select jsonb_group_array(json_object('id', "id", 'postId', "postId", 'authorId', "authorId", 'body', "body", 'score', "score", 'author', jsonb("author"))) as "r" from (select "d2"."id" as "id", "d2"."post_id" as "postId", "d2"."author_id" as "authorId", "d2"."body" as "body", "d2"."score" as "score", (select jsonb_object('id', "id", 'name', "name", 'invitedBy', "invitedBy") as "r" from (select "d3"."id" as "id", "d3"."name" as "name", "d3"."invited_by" as "invitedBy" from "users" as "d3" where "d2"."author_id" = "d3"."id" limit ?) as "t") as "author" from "comments" as "d2" where "d1"."id" = "d2"."post_id") as "t") as "comments" from "posts" as "d1" where "d0"."id" = "d1"."author_id") as "t") as "posts" from "users" as "d0" order by "d0"."id" asc limit ?;

-- name: many_to_many
--   db.query.posts.findMany({ orderBy: { id: "asc" }, limit: 5, with: { tags: { orderBy: { id: "asc" }, limit: 3 } } })
-- default: 1 = 3
-- default: 2 = 5
select "d0"."id" as "id", "d0"."author_id" as "authorId", "d0"."title" as "title", "d0"."published" as "published", "d0"."created_at" as "createdAt", (select json_group_array(json_object('id', "id", 'label', "label")) as "r" from (select "d1"."id" as "id", "d1"."label" as "label" from "tags" as "d1" inner join "post_tags" as "tr0" on "tr0"."tag_id" = "d1"."id" where "d0"."id" = "tr0"."post_id" order by "d1"."id" asc limit ?) as "t") as "tags" from "posts" as "d0" order by "d0"."id" asc limit ?;

-- name: extras
--   db.query.posts.findMany({ orderBy: { id: "asc" }, limit: 5, extras: { n: (p) => db.$count(T.comments, eq(T.comments.postId, p.id)) },
--     with: { comments: { orderBy: { id: "asc" }, limit: 2, extras: { size: (c) => sql`length(${c.body})` } } } })
-- default: 1 = 2
-- default: 2 = 5
select "d0"."id" as "id", "d0"."author_id" as "authorId", "d0"."title" as "title", "d0"."published" as "published", "d0"."created_at" as "createdAt", ((select count(*) from "comments" where "comments"."post_id" = "d0"."id")) as "n", (select json_group_array(json_object('id', "id", 'postId', "postId", 'authorId', "authorId", 'body', "body", 'score', "score", 'size', "size")) as "r" from (select "d1"."id" as "id", "d1"."post_id" as "postId", "d1"."author_id" as "authorId", "d1"."body" as "body", "d1"."score" as "score", (length("d1"."body")) as "size" from "comments" as "d1" where "d0"."id" = "d1"."post_id" order by "d1"."id" asc limit ?) as "t") as "comments" from "posts" as "d0" order by "d0"."id" asc limit ?;
