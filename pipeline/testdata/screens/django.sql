-- What Django 6.0.3 compiles for SQLite, with ? for %s. Above each query is the call that made it.

CREATE TABLE "blog_user" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(50) NOT NULL UNIQUE, "is_active" bool NOT NULL);
CREATE TABLE "blog_team" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(50) NOT NULL);
CREATE TABLE "blog_team_members" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "team_id" bigint NOT NULL REFERENCES "blog_team" ("id") DEFERRABLE INITIALLY DEFERRED, "user_id" bigint NOT NULL REFERENCES "blog_user" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "blog_tag" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(50) NOT NULL);
CREATE TABLE "blog_post" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "author_id" bigint NOT NULL REFERENCES "blog_user" ("id") DEFERRABLE INITIALLY DEFERRED, "team_id" bigint NULL REFERENCES "blog_team" ("id") DEFERRABLE INITIALLY DEFERRED, "title" text NOT NULL, "status" varchar(10) NOT NULL, "data" text NULL CHECK ((JSON_VALID("data") OR "data" IS NULL)), "created_at" datetime NOT NULL, "deleted_at" datetime NULL);
CREATE TABLE "blog_post_tags" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "post_id" bigint NOT NULL REFERENCES "blog_post" ("id") DEFERRABLE INITIALLY DEFERRED, "tag_id" bigint NOT NULL REFERENCES "blog_tag" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "blog_comment" ("id" char(32) NOT NULL PRIMARY KEY, "post_id" bigint NOT NULL REFERENCES "blog_post" ("id") DEFERRABLE INITIALLY DEFERRED, "author_id" bigint NULL REFERENCES "blog_user" ("id") DEFERRABLE INITIALLY DEFERRED, "score" integer NOT NULL, "price" decimal NULL, "created_at" datetime NOT NULL);
CREATE TABLE "blog_like" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_id" bigint NOT NULL REFERENCES "blog_user" ("id") DEFERRABLE INITIALLY DEFERRED, "target_type" varchar(10) NOT NULL, "object_id" varchar(32) NOT NULL);
CREATE UNIQUE INDEX "blog_team_members_team_id_user_id_a097e3f0_uniq" ON "blog_team_members" ("team_id", "user_id");
CREATE INDEX "blog_team_members_team_id_5f28ffc6" ON "blog_team_members" ("team_id");
CREATE INDEX "blog_team_members_user_id_1463a7ab" ON "blog_team_members" ("user_id");
CREATE INDEX "blog_post_author_id_dd7a8485" ON "blog_post" ("author_id");
CREATE INDEX "blog_post_team_id_adec31c6" ON "blog_post" ("team_id");
CREATE UNIQUE INDEX "blog_post_tags_post_id_tag_id_4925ec37_uniq" ON "blog_post_tags" ("post_id", "tag_id");
CREATE INDEX "blog_post_tags_post_id_a1c71c8a" ON "blog_post_tags" ("post_id");
CREATE INDEX "blog_post_tags_tag_id_0875c551" ON "blog_post_tags" ("tag_id");
CREATE INDEX "blog_comment_post_id_580e96ef" ON "blog_comment" ("post_id");
CREATE INDEX "blog_comment_author_id_4f11e2e0" ON "blog_comment" ("author_id");
CREATE INDEX "blog_like_user_id_06356ade" ON "blog_like" ("user_id");

-- name: feed
--   Post.objects.filter(status="open", deleted_at=None).values("id", "title", "author__name", "team__name").order_by("-created_at", "-id")[:5]
-- default: 1 = "open"
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title", "blog_user"."name" AS "author__name", "blog_team"."name" AS "team__name" FROM "blog_post" INNER JOIN "blog_user" ON ("blog_post"."author_id" = "blog_user"."id") LEFT OUTER JOIN "blog_team" ON ("blog_post"."team_id" = "blog_team"."id") WHERE ("blog_post"."deleted_at" IS NULL AND "blog_post"."status" = ?) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: keyset
--   Post.objects.values("id", "title").filter(Q(created_at__lt="2026-01-01 00:00:09") | Q(created_at="2026-01-01 00:00:09", id__lt=4)).order_by("-created_at", "-id")[:5]
-- default: 1 = "2026-01-01 00:00:09"
-- default: 2 = "2026-01-01 00:00:09"
-- default: 3 = 4
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE ("blog_post"."created_at" < ? OR ("blog_post"."created_at" = ? AND "blog_post"."id" < ?)) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: page
--   Post.objects.values("id", "title").filter(author__is_active=True).order_by("title", "id")[2:6]
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" INNER JOIN "blog_user" ON ("blog_post"."author_id" = "blog_user"."id") WHERE "blog_user"."is_active" ORDER BY 2 ASC, 1 ASC LIMIT 4 OFFSET 2;

-- name: comment_counts
--   Post.objects.annotate(n=Count("comments")).order_by("-created_at", "-id")[:5]
SELECT "blog_post"."id", "blog_post"."author_id", "blog_post"."team_id", "blog_post"."title", "blog_post"."status", "blog_post"."data", "blog_post"."created_at", "blog_post"."deleted_at", COUNT("blog_comment"."id") AS "n" FROM "blog_post" LEFT OUTER JOIN "blog_comment" ON ("blog_post"."id" = "blog_comment"."post_id") GROUP BY "blog_post"."id", "blog_post"."author_id", "blog_post"."team_id", "blog_post"."title", "blog_post"."status", "blog_post"."data", "blog_post"."created_at", "blog_post"."deleted_at" ORDER BY "blog_post"."created_at" DESC, "blog_post"."id" DESC LIMIT 5;

-- name: two_counts
--   Post.objects.filter(author=2).annotate(n=Count("comments", distinct=True), t=Count("tags", distinct=True)).order_by("-created_at", "-id")[:5]
-- default: 1 = 2
SELECT "blog_post"."id", "blog_post"."author_id", "blog_post"."team_id", "blog_post"."title", "blog_post"."status", "blog_post"."data", "blog_post"."created_at", "blog_post"."deleted_at", COUNT(DISTINCT "blog_comment"."id") AS "n", COUNT(DISTINCT "blog_post_tags"."tag_id") AS "t" FROM "blog_post" LEFT OUTER JOIN "blog_comment" ON ("blog_post"."id" = "blog_comment"."post_id") LEFT OUTER JOIN "blog_post_tags" ON ("blog_post"."id" = "blog_post_tags"."post_id") WHERE "blog_post"."author_id" = ? GROUP BY "blog_post"."id", "blog_post"."author_id", "blog_post"."team_id", "blog_post"."title", "blog_post"."status", "blog_post"."data", "blog_post"."created_at", "blog_post"."deleted_at" ORDER BY "blog_post"."created_at" DESC, "blog_post"."id" DESC LIMIT 5;

-- name: filtered_count
--   User.objects.annotate(n=Count("posts", filter=Q(posts__status="open"))).order_by("name")[:5]
-- default: 1 = "open"
SELECT "blog_user"."id", "blog_user"."name", "blog_user"."is_active", COUNT("blog_post"."id") FILTER (WHERE "blog_post"."status" = ?) AS "n" FROM "blog_user" LEFT OUTER JOIN "blog_post" ON ("blog_user"."id" = "blog_post"."author_id") GROUP BY "blog_user"."id", "blog_user"."name", "blog_user"."is_active" ORDER BY "blog_user"."name" ASC LIMIT 5;

-- name: popular_tags
--   Tag.objects.annotate(n=Count("posts")).filter(n__gt=0).order_by("-n", "id")[:5]
-- default: 1 = 0
SELECT "blog_tag"."id", "blog_tag"."name", COUNT("blog_post_tags"."post_id") AS "n" FROM "blog_tag" LEFT OUTER JOIN "blog_post_tags" ON ("blog_tag"."id" = "blog_post_tags"."tag_id") GROUP BY "blog_tag"."id", "blog_tag"."name" HAVING COUNT("blog_post_tags"."post_id") > ? ORDER BY 3 DESC, "blog_tag"."id" ASC LIMIT 5;

-- name: by_status
--   Post.objects.values("status").annotate(n=Count("id"), last=Max("created_at")).order_by("status")
SELECT "blog_post"."status" AS "status", COUNT("blog_post"."id") AS "n", MAX("blog_post"."created_at") AS "last" FROM "blog_post" GROUP BY 1 ORDER BY 1 ASC;

-- name: by_author
--   Comment.objects.filter(post=2).values("author__name").annotate(n=Sum("score"), mean=Avg("price")).order_by("-n", "author__name")
-- default: 1 = 2
SELECT "blog_user"."name" AS "author__name", SUM("blog_comment"."score") AS "n", (CAST(AVG("blog_comment"."price") AS NUMERIC)) AS "mean" FROM "blog_comment" LEFT OUTER JOIN "blog_user" ON ("blog_comment"."author_id" = "blog_user"."id") WHERE "blog_comment"."post_id" = ? GROUP BY 1 ORDER BY 2 DESC, 1 ASC;

-- name: grouped_comments
--   Comment.objects.values("id", "created_at").annotate(n=Count("post__tags")).order_by("-created_at", "-id")[:5]
SELECT "blog_comment"."id" AS "id", "blog_comment"."created_at" AS "created_at", COUNT("blog_post_tags"."tag_id") AS "n" FROM "blog_comment" INNER JOIN "blog_post" ON ("blog_comment"."post_id" = "blog_post"."id") LEFT OUTER JOIN "blog_post_tags" ON ("blog_post"."id" = "blog_post_tags"."post_id") GROUP BY 1, 2 ORDER BY 2 DESC, 1 DESC LIMIT 5;

-- name: tagged
--   Post.objects.filter(tags__name__in=["w1", "w2"]).distinct().order_by("-created_at", "-id")[:5]
-- default: 1 = "w1"
-- default: 2 = "w2"
SELECT DISTINCT "blog_post"."id", "blog_post"."author_id", "blog_post"."team_id", "blog_post"."title", "blog_post"."status", "blog_post"."data", "blog_post"."created_at", "blog_post"."deleted_at" FROM "blog_post" INNER JOIN "blog_post_tags" ON ("blog_post"."id" = "blog_post_tags"."post_id") INNER JOIN "blog_tag" ON ("blog_post_tags"."tag_id" = "blog_tag"."id") WHERE "blog_tag"."name" IN (?, ?) ORDER BY "blog_post"."created_at" DESC, "blog_post"."id" DESC LIMIT 5;

-- name: visible
--   Post.objects.filter(Q(author=2) | Q(team__members=2)).distinct().order_by("-created_at", "-id")[:5]
-- default: 1 = 2
-- default: 2 = 2
SELECT DISTINCT "blog_post"."id", "blog_post"."author_id", "blog_post"."team_id", "blog_post"."title", "blog_post"."status", "blog_post"."data", "blog_post"."created_at", "blog_post"."deleted_at" FROM "blog_post" LEFT OUTER JOIN "blog_team" ON ("blog_post"."team_id" = "blog_team"."id") LEFT OUTER JOIN "blog_team_members" ON ("blog_team"."id" = "blog_team_members"."team_id") WHERE ("blog_post"."author_id" = ? OR "blog_team_members"."user_id" = ?) ORDER BY "blog_post"."created_at" DESC, "blog_post"."id" DESC LIMIT 5;

-- name: visible_in
--   Post.objects.values("id", "title").filter(team__in=Team.objects.filter(members=2)).order_by("-created_at", "-id")[:5]
-- default: 1 = 2
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE "blog_post"."team_id" IN (SELECT U0."id" FROM "blog_team" U0 INNER JOIN "blog_team_members" U1 ON (U0."id" = U1."team_id") WHERE U1."user_id" = ?) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: untagged
--   Post.objects.values("id", "title").exclude(tags__name="w1").order_by("-created_at", "-id")[:5]
-- default: 1 = 1
-- default: 2 = "w1"
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE NOT (EXISTS(SELECT ? AS "a" FROM "blog_post_tags" U1 INNER JOIN "blog_tag" U2 ON (U1."tag_id" = U2."id") WHERE (U2."name" = ? AND U1."post_id" = ("blog_post"."id")) LIMIT 1)) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: no_comments
--   Post.objects.values("id", "title").filter(comments=None).order_by("-created_at", "-id")[:5]
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" LEFT OUTER JOIN "blog_comment" ON ("blog_post"."id" = "blog_comment"."post_id") WHERE "blog_comment"."id" IS NULL ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: not_commented
--   Post.objects.values("id", "title").exclude(id__in=Comment.objects.filter(score__gt=0).values("post")).order_by("-created_at", "-id")[:5]
-- default: 1 = 0
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE NOT ("blog_post"."id" IN (SELECT U0."post_id" AS "post" FROM "blog_comment" U0 WHERE U0."score" > ?)) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: commented
--   Post.objects.values("id", "title").filter(id__in=Comment.objects.filter(score__gt=0).values("post")).order_by("-created_at", "-id")[:5]
-- default: 1 = 0
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE "blog_post"."id" IN (SELECT U0."post_id" AS "post" FROM "blog_comment" U0 WHERE U0."score" > ?) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: liked
--   Post.objects.values("id", "title").annotate(liked=Exists(Like.objects.filter(user=2, target_type="Post", object_id=Cast(OuterRef("id"), CharField())))).order_by("-created_at", "-id")[:5]
-- default: 1 = 1
-- default: 2 = "Post"
-- default: 3 = 2
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title", EXISTS(SELECT ? AS "a" FROM "blog_like" U0 WHERE (U0."object_id" = (CAST("blog_post"."id" AS text)) AND U0."target_type" = ? AND U0."user_id" = ?) LIMIT 1) AS "liked" FROM "blog_post" ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: like_counts
--   Post.objects.values("id", "title").annotate(n=Coalesce(Subquery(Like.objects.filter(target_type="Post", object_id=Cast(OuterRef("id"), CharField())).values("object_id").annotate(n=Count("*")).values("n")), 0)).order_by("-created_at", "-id")[:5]
-- default: 1 = "Post"
-- default: 2 = 0
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title", COALESCE((SELECT COUNT(*) AS "n" FROM "blog_like" U0 WHERE (U0."object_id" = (CAST("blog_post"."id" AS text)) AND U0."target_type" = ?) GROUP BY U0."object_id"), ?) AS "n" FROM "blog_post" ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: latest_comment
--   Post.objects.values("id", "title").annotate(last=Subquery(Comment.objects.filter(post=OuterRef("id")).order_by("-created_at", "-id").values("author__name")[:1])).order_by("-created_at", "-id")[:5]
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title", (SELECT U2."name" AS "author__name" FROM "blog_comment" U0 LEFT OUTER JOIN "blog_user" U2 ON (U0."author_id" = U2."id") WHERE U0."post_id" = ("blog_post"."id") ORDER BY U0."created_at" DESC, U0."id" DESC LIMIT 1) AS "last" FROM "blog_post" ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: counted_by_subquery
--   Post.objects.values("id", "title").annotate(n=Coalesce(Subquery(Comment.objects.filter(post=OuterRef("id")).values("post").annotate(n=Count("*")).values("n")), 0)).order_by("-created_at", "-id")[:5]
-- default: 1 = 0
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title", COALESCE((SELECT COUNT(*) AS "n" FROM "blog_comment" U0 WHERE U0."post_id" = ("blog_post"."id") GROUP BY U0."post_id"), ?) AS "n" FROM "blog_post" ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: latest_per_author
--   Post.objects.values("id", "title").filter(id=Subquery(Post.objects.filter(author=OuterRef("author")).order_by("-created_at", "-id").values("id")[:1])).order_by("-created_at", "-id")[:5]
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE "blog_post"."id" = (SELECT U0."id" AS "id" FROM "blog_post" U0 WHERE U0."author_id" = ("blog_post"."author_id") ORDER BY U0."created_at" DESC, 1 DESC LIMIT 1) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: ranked
--   Post.objects.values("id", "title").filter(team=2).annotate(rank=Case(When(status="open", then=0), default=1)).order_by("rank", F("deleted_at").desc(nulls_last=True), "id")[:5]
-- default: 1 = "open"
-- default: 2 = 0
-- default: 3 = 1
-- default: 4 = 2
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title", CASE WHEN "blog_post"."status" = ? THEN ? ELSE ? END AS "rank" FROM "blog_post" WHERE "blog_post"."team_id" = ? ORDER BY 3 ASC, "blog_post"."deleted_at" DESC NULLS LAST, 1 ASC LIMIT 5;

-- name: search
--   Post.objects.values("id", "title").filter(author=2, title__icontains="w").order_by(Lower("title"), "id")[:5]
-- default: 1 = 2
-- default: 2 = "%w%"
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE ("blog_post"."author_id" = ? AND "blog_post"."title" LIKE ? ESCAPE '\') ORDER BY LOWER("blog_post"."title") ASC, 1 ASC LIMIT 5;

-- name: json_key
--   Post.objects.values("id", "title").filter(author=2, data__has_key="a").order_by("-created_at", "-id")[:5]
-- default: 1 = 2
-- default: 2 = "$.\"a\""
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE ("blog_post"."author_id" = ? AND JSON_TYPE("blog_post"."data", ?) IS NOT NULL) ORDER BY "blog_post"."created_at" DESC, 1 DESC LIMIT 5;

-- name: authors
--   Comment.objects.filter(post=2).values("author__name").distinct().order_by("author__name")
-- default: 1 = 2
SELECT DISTINCT "blog_user"."name" AS "author__name" FROM "blog_comment" LEFT OUTER JOIN "blog_user" ON ("blog_comment"."author_id" = "blog_user"."id") WHERE "blog_comment"."post_id" = ? ORDER BY 1 ASC;

-- name: since
--   Post.objects.values("id", "title").filter(created_at__range=("2026-01-01 00:00:02", "2026-01-01 00:00:09")).order_by("created_at", "id")
-- default: 1 = "2026-01-01 00:00:02"
-- default: 2 = "2026-01-01 00:00:09"
SELECT "blog_post"."id" AS "id", "blog_post"."title" AS "title" FROM "blog_post" WHERE "blog_post"."created_at" BETWEEN ? AND ? ORDER BY "blog_post"."created_at" ASC, 1 ASC;
