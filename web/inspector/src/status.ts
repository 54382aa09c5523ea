import { useEffect, useState } from "preact/hooks";

// What internal/inspector serves.
export interface Operator {
  label: string;
  depth: number;
  partitions: number;
  rows: number;
  evictions: number;
}

export interface Query {
  name: string;
  mode: "incremental" | "rerun" | "mutation";
  reason?: string;
  routing: string[];
  indexes: string[];
  warnings: string[];
  views: number;
  subscribers: number;
  /** Nanoseconds. */
  busy: number;
  nodes: Operator[];
}

export interface Status {
  queries: Query[] | null;
  lag_ms: number[];
  lag_samples: number;
  dev: boolean;
}

/** Polls once a second. While the server is away, the last figures stay, with the reason beside them. */
export function useStatus(): { status?: Status; problem?: string } {
  const [state, setState] = useState<{ status?: Status; problem?: string }>({});
  useEffect(() => {
    let asking = false;
    const poll = async () => {
      if (asking || document.hidden) return;
      asking = true;
      const answer = await ask();
      asking = false;
      setState(({ status }) => ({ status, ...answer }));
    };
    void poll();
    const timer = setInterval(() => void poll(), 1000);
    return () => clearInterval(timer);
  }, []);
  return state;
}

async function ask(): Promise<{ status: Status } | { problem: string }> {
  try {
    const response = await fetch("status", { signal: AbortSignal.timeout(10_000) });
    return response.ok ? { status: (await response.json()) as Status } : { problem: await response.text() };
  } catch {
    return { problem: "The server is not answering." };
  }
}
