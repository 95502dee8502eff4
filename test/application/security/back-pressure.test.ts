import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, test } from "vitest"
import { message } from "../../support/rpc.ts"
import { stalledReaders } from "./stalled-readers.ts"
import { listenOnAll } from "./wires.ts"

// Several times what the kernel's socket buffers take.
const chunk = "x".repeat(2 ** 16)
const chunks = 640

const agent = {
  name: "Verbose",
  description: "Writes 40 MiB",
  run: Effect.fnUntraced(function* (turn) {
    for (let index = 0; index < chunks; index++) yield* turn.artifact("text", chunk)
  })
}

test.each(Object.keys(stalledReaders))(
  "a stalled %s reader holds up neither its task nor the frames that it has not read",
  async (binding) => {
    let taken = 0
    const counting = {
      SendStreamingMessage: (request, call, next) =>
        Effect.map(
          next(request, call),
          Stream.map((frame) => (taken++, frame))
        )
    }
    const server = await listenOnAll(agent, { interceptors: [counting] })
    const reader = await stalledReaders[binding](server, { message: message("go") })
    const completed = async () =>
      (await server.run(server.engine.list({ status: "TASK_STATE_COMPLETED" }))).totalSize
    await expect.poll(completed, { timeout: 50_000 }).toBe(1)
    expect(taken).toBeLessThan(chunks / 2)
    expect(await reader.resume()).toBeGreaterThan(chunks * chunk.length)
  }
)
