-- name: messages
SELECT id, body FROM message ORDER BY id DESC LIMIT 5;

-- name: post
INSERT INTO message (body) VALUES (:body) RETURNING id;
