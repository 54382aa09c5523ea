import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { binary } from "./build.js";

/**
 * A loopback HOST:PORT that nothing is listening on. It is below the range that the system gives to outgoing
 * connections, one of which could otherwise take the port while a server is down.
 */
export async function freeAddress(): Promise<string> {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const probe = createServer().listen(port, "127.0.0.1");
    try {
      await once(probe, "listening");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw error;
    }
    await once(probe.close(), "close");
    return `127.0.0.1:${port}`;
  }
}

/** One run of the binary. It keeps its address across restarts, so that open pages can find it again. */
export class Server {
  /** Such as http://127.0.0.1:41234, with no trailing slash. */
  readonly url: string;
  /** Everything that it has printed. */
  output = "";
  readonly #args: string[];
  readonly #folder: string;
  #child: ChildProcess | undefined;

  constructor(args: string[], address: string, folder: string) {
    this.url = `http://${address}`;
    this.#args = [...args, "--listen", address];
    this.#folder = folder;
  }

  /** Starts the process, or starts it again, and resolves once /healthz says that it has caught up. */
  async start(): Promise<void> {
    // With its temporary files in the test's folder, a killed server leaves nothing behind.
    const env = { ...process.env, TMPDIR: this.#folder };
    const child = spawn(binary, this.#args, { cwd: this.#folder, env });
    this.#child = child;
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => (this.output += text));
    }
    while (!(await this.#healthy())) {
      if (!running(child)) throw new Error(`syncer ${this.#args.join(" ")} exited:\n${this.output}`);
      await sleep(50);
    }
  }

  /** Signals the process and waits for it to exit. The default gives it no chance to clean up. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (!this.#child || !running(this.#child)) return;
    const closed = once(this.#child, "close");
    this.#child.kill(signal);
    await closed;
  }

  #healthy(): Promise<boolean> {
    return fetch(`${this.url}/healthz`).then(
      (response) => response.ok,
      () => false,
    );
  }
}

function running(child: ChildProcess): boolean {
  return child.exitCode === null && child.signalCode === null;
}
