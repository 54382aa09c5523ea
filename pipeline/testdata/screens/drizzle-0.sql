-- What drizzle-orm 0.45.4 compiles for SQLite, unedited. Above each query is the call that made it.

CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, invited_by INTEGER);
CREATE TABLE profiles (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL UNIQUE, bio TEXT, settings TEXT CHECK (json_valid(settings)), avatar BLOB);
CREATE TABLE posts (id INTEGER PRIMARY KEY, author_id INTEGER, title TEXT NOT NULL, published INTEGER NOT NULL, created_at INTEGER NOT NULL);
CREATE TABLE comments (id INTEGER PRIMARY KEY, post_id INTEGER NOT NULL, author_id INTEGER, body TEXT, score REAL);
CREATE TABLE tags (id TEXT PRIMARY KEY NOT NULL, label TEXT);
CREATE TABLE post_tags (post_id INTEGER NOT NULL, tag_id TEXT NOT NULL, PRIMARY KEY (post_id, tag_id));

-- name: many
--   db.query.users.findMany({ with: { posts: true } })
select "id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at")), json_array()) as "data" from "posts" "users_posts" where "users_posts"."author_id" = "users"."id") as "posts" from "users" "users";

-- name: first
--   db.query.users.findFirst({ where: eq(users.id, 2), with: { posts: true, profile: { columns: { avatar: false } }, inviter: true } })
-- default: 1 = 1
-- default: 2 = 1
-- default: 3 = 2
-- default: 4 = 1
select "id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at")), json_array()) as "data" from "posts" "users_posts" where "users_posts"."author_id" = "users"."id") as "posts", (select json_array("id", "user_id", "bio", "settings") as "data" from (select * from "profiles" "users_profile" where "users_profile"."user_id" = "users"."id" limit ?) "users_profile") as "profile", (select json_array("id", "name", "invited_by") as "data" from (select * from "users" "users_inviter" where "users_inviter"."id" = "users"."invited_by" limit ?) "users_inviter") as "inviter" from "users" "users" where "users"."id" = ? limit ?;

-- name: many_ordered
--   db.query.users.findMany({ orderBy: asc(users.id), limit: 5, with: { posts: { orderBy: [desc(posts.createdAt), desc(posts.id)] } } })
-- default: 1 = 5
select "id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at")), json_array()) as "data" from (select * from "posts" "users_posts" where "users_posts"."author_id" = "users"."id" order by "users_posts"."created_at" desc, "users_posts"."id" desc) "users_posts") as "posts" from "users" "users" order by "users"."id" asc limit ?;

-- name: many_page
--   db.query.users.findMany({ orderBy: [users.name, users.id], limit: 4, offset: 1,
--     with: { posts: { where: eq(posts.published, true), orderBy: [desc(posts.createdAt), desc(posts.id)], limit: 2, offset: 1 } } })
-- default: 1 = 1
-- default: 2 = 2
-- default: 3 = 1
-- default: 4 = 4
-- default: 5 = 1
select "id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at")), json_array()) as "data" from (select * from "posts" "users_posts" where ("users_posts"."author_id" = "users"."id" and "users_posts"."published" = ?) order by "users_posts"."created_at" desc, "users_posts"."id" desc limit ? offset ?) "users_posts") as "posts" from "users" "users" order by "users"."name", "users"."id" limit ? offset ?;

-- name: many_bare_limit
--   db.query.posts.findMany({ orderBy: posts.id, limit: 5, with: { comments: { limit: 2 } } })
-- default: 1 = 2
-- default: 2 = 5
select "id", "author_id", "title", "published", "created_at", (select coalesce(json_group_array(json_array("id", "post_id", "author_id", "body", "score")), json_array()) as "data" from (select * from "comments" "posts_comments" where "posts_comments"."post_id" = "posts"."id" limit ?) "posts_comments") as "comments" from "posts" "posts" order by "posts"."id" limit ?;

-- name: many_where
--   db.query.posts.findMany({ orderBy: posts.id, limit: 5, with: { comments: { where: gt(comments.score, 1) } } })
-- default: 1 = 1
-- default: 2 = 5
select "id", "author_id", "title", "published", "created_at", (select coalesce(json_group_array(json_array("id", "post_id", "author_id", "body", "score")), json_array()) as "data" from "comments" "posts_comments" where ("posts_comments"."post_id" = "posts"."id" and "posts_comments"."score" > ?)) as "comments" from "posts" "posts" order by "posts"."id" limit ?;

-- name: one
--   db.query.posts.findMany({ orderBy: desc(posts.id), limit: 5, with: { author: { columns: { name: true } } } })
-- default: 1 = 1
-- default: 2 = 5
select "id", "author_id", "title", "published", "created_at", (select json_array("name") as "data" from (select * from "users" "posts_author" where "posts_author"."id" = "posts"."author_id" limit ?) "posts_author") as "author" from "posts" "posts" order by "posts"."id" desc limit ?;

-- name: two_levels
--   db.query.posts.findMany({ orderBy: posts.id, limit: 5, with: { comments: { orderBy: desc(comments.id), limit: 3, with: { author: true } } } })
-- default: 1 = 1
-- default: 2 = 3
-- default: 3 = 5
select "id", "author_id", "title", "published", "created_at", (select coalesce(json_group_array(json_array("id", "post_id", "author_id", "body", "score", (select json_array("id", "name", "invited_by") as "data" from (select * from "users" "posts_comments_author" where "posts_comments_author"."id" = "posts_comments"."author_id" limit ?) "posts_comments_author"))), json_array()) as "data" from (select * from "comments" "posts_comments" where "posts_comments"."post_id" = "posts"."id" order by "posts_comments"."id" desc limit ?) "posts_comments") as "comments" from "posts" "posts" order by "posts"."id" limit ?;

-- name: three_levels
--   db.query.users.findMany({ orderBy: users.id, limit: 5, with: { posts: { orderBy: desc(posts.id), limit: 2,
--     with: { comments: { orderBy: comments.id, limit: 2, with: { author: true } } } } } })
-- default: 1 = 1
-- default: 2 = 2
-- default: 3 = 2
-- default: 4 = 5
select "id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at", (select coalesce(json_group_array(json_array("id", "post_id", "author_id", "body", "score", (select json_array("id", "name", "invited_by") as "data" from (select * from "users" "users_posts_comments_author" where "users_posts_comments_author"."id" = "users_posts_comments"."author_id" limit ?) "users_posts_comments_author"))), json_array()) as "data" from (select * from "comments" "users_posts_comments" where "users_posts_comments"."post_id" = "users_posts"."id" order by "users_posts_comments"."id" limit ?) "users_posts_comments"))), json_array()) as "data" from (select * from "posts" "users_posts" where "users_posts"."author_id" = "users"."id" order by "users_posts"."id" desc limit ?) "users_posts") as "posts" from "users" "users" order by "users"."id" limit ?;

-- name: three_levels_unordered
--   db.query.users.findMany({ orderBy: users.id, limit: 5, with: { posts: { with: { comments: { with: { author: true } } } } } })
-- default: 1 = 1
-- default: 2 = 5
select "id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at", (select coalesce(json_group_array(json_array("id", "post_id", "author_id", "body", "score", (select json_array("id", "name", "invited_by") as "data" from (select * from "users" "users_posts_comments_author" where "users_posts_comments_author"."id" = "users_posts_comments"."author_id" limit ?) "users_posts_comments_author"))), json_array()) as "data" from "comments" "users_posts_comments" where "users_posts_comments"."post_id" = "users_posts"."id"))), json_array()) as "data" from "posts" "users_posts" where "users_posts"."author_id" = "users"."id") as "posts" from "users" "users" order by "users"."id" limit ?;

-- name: one_then_many
--   db.query.comments.findMany({ orderBy: comments.id, limit: 5, with: { author: { with: { posts: { orderBy: posts.id, limit: 2 } } } } })
-- default: 1 = 2
-- default: 2 = 1
-- default: 3 = 5
select "id", "post_id", "author_id", "body", "score", (select json_array("id", "name", "invited_by", (select coalesce(json_group_array(json_array("id", "author_id", "title", "published", "created_at")), json_array()) as "data" from (select * from "posts" "comments_author_posts" where "comments_author_posts"."author_id" = "comments_author"."id" order by "comments_author_posts"."id" limit ?) "comments_author_posts")) as "data" from (select * from "users" "comments_author" where "comments_author"."id" = "comments"."author_id" limit ?) "comments_author") as "author" from "comments" "comments" order by "comments"."id" limit ?;

-- name: many_to_many
--   db.query.posts.findMany({ orderBy: posts.id, limit: 5, with: { postTags: { columns: {}, with: { tag: true } } } })
-- default: 1 = 1
-- default: 2 = 5
select "id", "author_id", "title", "published", "created_at", (select coalesce(json_group_array(json_array((select json_array("id", "label") as "data" from (select * from "tags" "posts_postTags_tag" where "posts_postTags_tag"."id" = "posts_postTags"."tag_id" limit ?) "posts_postTags_tag"))), json_array()) as "data" from "post_tags" "posts_postTags" where "posts_postTags"."post_id" = "posts"."id") as "postTags" from "posts" "posts" order by "posts"."id" limit ?;

-- name: extras
--   db.query.posts.findMany({ orderBy: posts.id, limit: 5, extras: { loud: sql`upper(${posts.title})`.as("loud") },
--     with: { comments: { orderBy: comments.id, limit: 2, extras: (c) => ({ size: sql`length(${c.body})`.as("size") }) } } })
-- default: 1 = 2
-- default: 2 = 5
select "id", "author_id", "title", "published", "created_at", upper("title") as "loud", (select coalesce(json_group_array(json_array("id", "post_id", "author_id", "body", "score", length("posts_comments"."body"))), json_array()) as "data" from (select * from "comments" "posts_comments" where "posts_comments"."post_id" = "posts"."id" order by "posts_comments"."id" limit ?) "posts_comments") as "comments" from "posts" "posts" order by "posts"."id" limit ?;
