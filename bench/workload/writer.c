// The application: it commits edits through the C SQLite, and knows nothing of Syncer.
//
// Usage: writer DB SQL...   Each SQL is a statement of the edit, with ?1 for its time and ?2 for its page.
//
// A request on stdin is "COUNT INTERVAL_NS" and then COUNT lines of "TS PAGE". The answer on stdout is the
// nanoseconds of CPU spent inside the transactions, which leaves out reading and waiting.
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_STATEMENTS = 8, NS = 1000000000 };

static sqlite3 *db;

static void check(int code, int wanted) {
  if (code == wanted) return;
  fprintf(stderr, "writer: %s\n", sqlite3_errmsg(db));
  exit(1);
}

static long long now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return (long long)t.tv_sec * NS + t.tv_nsec;
}

static void sleep_until(long long ns) {
  struct timespec t = {ns / NS, ns % NS};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL);
}

static void run(sqlite3_stmt *statement, long long ts, long long page) {
  if (sqlite3_bind_parameter_count(statement) > 0) {
    check(sqlite3_bind_int64(statement, 1, ts), SQLITE_OK);
    check(sqlite3_bind_int64(statement, 2, page), SQLITE_OK);
  }
  check(sqlite3_step(statement), SQLITE_DONE);
  sqlite3_reset(statement);
}

int main(int argc, char **argv) {
  int length = argc - 2;
  if (length < 1 || length > MAX_STATEMENTS) return 2;
  check(sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READWRITE, NULL), SQLITE_OK);
  sqlite3_busy_timeout(db, 5000);
  check(sqlite3_exec(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", NULL, NULL, NULL), SQLITE_OK);
  sqlite3_stmt *statements[MAX_STATEMENTS];
  for (int i = 0; i < length; i++) check(sqlite3_prepare_v2(db, argv[i + 2], -1, &statements[i], NULL), SQLITE_OK);

  long long count, interval, ts, page;
  while (scanf("%lld %lld", &count, &interval) == 2) {
    long long start = now(CLOCK_MONOTONIC), cpu = 0;
    for (long long done = 0; done < count && scanf("%lld %lld", &ts, &page) == 2; done++) {
      if (interval > 0) sleep_until(start + done * interval);
      cpu -= now(CLOCK_THREAD_CPUTIME_ID);
      for (int i = 0; i < length; i++) run(statements[i], ts, page);
      cpu += now(CLOCK_THREAD_CPUTIME_ID);
    }
    printf("%lld\n", cpu);
    fflush(stdout);
  }
  for (int i = 0; i < length; i++) sqlite3_finalize(statements[i]);
  return sqlite3_close(db);
}
