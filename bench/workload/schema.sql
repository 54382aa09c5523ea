CREATE TABLE page (id INTEGER PRIMARY KEY, title TEXT NOT NULL, wiki TEXT NOT NULL, last_ts INTEGER NOT NULL);
CREATE TABLE revision (id INTEGER PRIMARY KEY, page_id INTEGER NOT NULL, user_id INTEGER NOT NULL, ts INTEGER NOT NULL, delta INTEGER NOT NULL, comment TEXT NOT NULL);
CREATE TABLE member (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL, page_id INTEGER NOT NULL);
CREATE INDEX page_by_time ON page (last_ts);
CREATE INDEX page_by_wiki ON page (wiki, last_ts);
CREATE INDEX revision_by_page ON revision (page_id, ts);
CREATE INDEX member_by_user ON member (user_id, page_id);
CREATE INDEX member_by_page ON member (page_id, user_id);
