package pipeline

import "testing"

// NULL NOT IN (…) is true only while the subquery is empty, and the NULL need not be stored in any row.
func TestNotInFollowsNullsThatNoRowHolds(t *testing.T) {
	const schema = `
		CREATE TABLE a (id INTEGER PRIMARY KEY, b_id INTEGER);
		CREATE TABLE b (id INTEGER PRIMARY KEY, x INTEGER);
		CREATE TABLE banned (x INTEGER PRIMARY KEY);
		INSERT INTO a VALUES (1, 9); INSERT INTO banned VALUES (5);`
	for name, sql := range map[string]string{
		"rows of a left join":   "SELECT a.id FROM a LEFT JOIN b ON b.id = a.b_id WHERE b.x NOT IN (SELECT x FROM banned)",
		"groups of a left join": "SELECT a.id FROM a LEFT JOIN b ON b.id = a.b_id WHERE b.x NOT IN (SELECT x FROM banned) GROUP BY 1",
		"a left join in a subquery": `SELECT id FROM a o WHERE EXISTS (
			SELECT 1 FROM a LEFT JOIN b ON b.id = a.b_id WHERE a.id = o.id AND b.x NOT IN (SELECT x FROM banned))`,
		"beside an aggregate": `SELECT id FROM a WHERE EXISTS (
			SELECT count(*) FROM b WHERE b.id = a.b_id HAVING b.x NOT IN (SELECT x FROM banned))`,
		"through a subquery in FROM": `SELECT id FROM a WHERE EXISTS (
			SELECT 1 FROM (SELECT b.x, count(*) FROM b WHERE b.id = a.b_id) d WHERE d.x NOT IN (SELECT x FROM banned))`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, schema, "-- name: q\n"+sql, Options{})
			c := r.connect()
			h := c.sub("q", "{}")
			h.want(t, "[]")
			r.write("DELETE FROM banned")
			c.sync()
			h.want(t, `[{"id":1}]`)
			r.write("INSERT INTO banned VALUES (6)")
			c.sync()
			h.want(t, "[]")
		})
	}
}
