// The page on the admin address. Its figures come from internal/inspector.
import { render } from "preact";
import "../../ui/src/theme.css";
import "./inspector.css";
import { Lag, Totals } from "./overview";
import { QueryCard } from "./query";
import { useStatus } from "./status";
import { Trial } from "./trial";

function Inspector() {
  const { status, problem } = useStatus();
  const queries = status?.queries ?? [];
  return (
    <>
      <header class="masthead">
        <img src="icon.svg" alt="" width={32} height={32} />
        <h1>Syncer inspector</h1>
        <nav class="push small">
          <a href="metrics">Metrics</a> <a href="debug/pprof/">Profiles</a>
        </nav>
      </header>
      <main>
        {problem && (
          <p class="card warning" role="alert">
            {problem}
          </p>
        )}
        {status && (
          <div class="overview">
            <Totals queries={queries} />
            <Lag status={status} />
          </div>
        )}
        {status?.dev && <Trial />}
        {queries.map((query) => (
          <QueryCard query={query} />
        ))}
        {status?.dev === false && (
          <p class="empty small">
            Start the server with <code>--dev</code> to try queries here.
          </p>
        )}
      </main>
    </>
  );
}

render(<Inspector />, document.body);
