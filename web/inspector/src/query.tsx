import { count, duration } from "./format";
import { Figures } from "./overview";
import type { Operator, Query } from "./status";

const tones = { incremental: "", rerun: "warn", mutation: "plain" };

/** One block of the queries file: how it runs, what it holds now, and what would make it cheaper. */
export function QueryCard({ query }: { query: Query }) {
  const { name, nodes } = query;
  const figures = {
    Subscribers: count(query.subscribers),
    Views: count(query.views),
    Time: duration(query.busy / 1e6),
  };
  return (
    <section class="card query" aria-label={name}>
      <div class="bar">
        <h2>{name}</h2>
        <span class={`badge ${tones[query.mode]}`}>{query.mode}</span>
        {query.mode !== "mutation" && <Figures figures={figures} />}
      </div>
      {query.reason && <p class="note">Not incremental, because {query.reason}</p>}
      {nodes.length > 0 && <Graph name={name} operators={nodes} />}
      {query.routing.length > 0 && (
        <ul class="note muted small" aria-label="Routing">
          {query.routing.map((routing) => (
            <li>{routing}</li>
          ))}
        </ul>
      )}
      {query.indexes.map((index) => (
        <p class="warning">
          Missing index: <code>{index}</code>
        </p>
      ))}
      {query.warnings.map((warning) => (
        <p class="warning">{warning}</p>
      ))}
    </section>
  );
}

/** A row for each window, indented under the window whose rows hold its partitions. */
function Graph({ name, operators }: { name: string; operators: Operator[] }) {
  return (
    <div class="scroll" role="group" aria-label={`Operators of ${name}`} tabIndex={0}>
      <table class="graph">
        <thead>
          <tr>
            <th>Operators</th>
            <th>Partitions</th>
            <th>Rows</th>
            <th>Evictions</th>
          </tr>
        </thead>
        <tbody>
          {operators.map(({ label, depth, partitions, rows, evictions }) => (
            <tr>
              <th scope="row">
                <ol class={depth > 0 ? "chain nested" : "chain"} style={{ "--depth": depth }}>
                  {label.split(" → ").map((step) => (
                    <li>
                      <code>{step}</code>
                    </li>
                  ))}
                </ol>
              </th>
              <td>{count(partitions)}</td>
              <td>{count(rows)}</td>
              <td>{count(evictions)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
