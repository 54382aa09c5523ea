import { createClient, type Result, type Row } from "@syncer/client";
import { useEffect, useState } from "preact/hooks";
import { count } from "./format";

const shownRows = 200;
// With no `user` nothing is stored, and a query that was tried ends as soon as the next one starts.
const client = createClient({ keepMs: 0 });

/** The box that runs any SELECT live, which the server allows only under --dev. */
export function Trial() {
  const [request, setRequest] = useState<{ sql: string; params: Row }>();
  const [result, setResult] = useState<Result>();
  useEffect(() => request && client.subscribe({ sql: request.sql }, request.params, setResult), [request]);

  const run = (event: Event) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    const params = parseParams(fields.get("params") as string);
    if (params) setRequest({ sql: fields.get("sql") as string, params });
  };
  const check = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) =>
    input.setCustomValidity(parseParams(input.value) ? "" : 'Write a JSON object, such as {"n": 10}.');

  return (
    <section class="card trial" aria-labelledby="trial">
      <div class="bar">
        <h2 id="trial">Try a query</h2>
        <span class="muted small push">Ctrl+Enter runs it</span>
      </div>
      <form
        onSubmit={run}
        onKeyDown={(e) => e.key === "Enter" && (e.ctrlKey || e.metaKey) && e.currentTarget.requestSubmit()}
      >
        <label class="field">
          SQL
          <textarea name="sql" rows={3} required spellcheck={false} placeholder="SELECT … ORDER BY … LIMIT :n" />
        </label>
        <label class="field">
          Parameters
          <input name="params" spellcheck={false} placeholder='{"n": 10}' onInput={check} />
        </label>
        <button class="primary">Run</button>
      </form>
      {result && <Outcome result={result} />}
    </section>
  );
}

function parseParams(text: string): Row | undefined {
  try {
    const params: unknown = JSON.parse(text.trim() || "{}");
    return params instanceof Object && !Array.isArray(params) ? (params as Row) : undefined;
  } catch {
    return undefined;
  }
}

function Outcome({ result: { status, columns, rows, error } }: { result: Result }) {
  if (error) {
    return (
      <p class="warning" role="alert">
        {error.message}
      </p>
    );
  }
  if (status === "loading") return <p class="note muted">Running…</p>;
  return (
    <>
      <div class="scroll" role="group" aria-label="Result" tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <th>{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shownRows).map((row) => (
              <tr>
                {columns.map((column) => (
                  <td class={row[column] === null ? "muted" : ""}>
                    <bdi>{cell(row[column])}</bdi>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <p class="note muted small">
        {rows.length > shownRows && `The first ${shownRows} of `}
        {count(rows.length)} {rows.length === 1 ? "row" : "rows"} · {status}
      </p>
    </>
  );
}

function cell(value: unknown): string {
  if (value === null) return "NULL";
  if (value instanceof Uint8Array) return `blob of ${count(value.length)} bytes`;
  if (typeof value === "string" || typeof value === "number" || typeof value === "bigint") return String(value);
  return JSON.stringify(value, (_, inner: unknown) => (typeof inner === "bigint" ? String(inner) : inner));
}
