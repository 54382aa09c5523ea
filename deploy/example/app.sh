# Writes a message a second to the database that its argument names.
set -eu
db=$1
sql() { sqlite3 -cmd '.timeout 5000' "$db" "$1"; }

sql "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS message (id INTEGER PRIMARY KEY, body TEXT NOT NULL)"
while sleep 1; do
  sql "INSERT INTO message (body) VALUES ('It is ' || time())"
done
