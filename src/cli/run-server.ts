/** What `serve` does. Loaded only when it runs, so that other commands start without the server's code. */
import * as Console from "effect/Console"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import demoAgent from "../demo.ts"
import { Engine } from "../engine.ts"
import { Server } from "../node.ts"
import { storeFromUrl } from "../stores.ts"
import { CommandFailure } from "./failure.ts"
import { loadAgent } from "./load-agent.ts"
import type { ServeInput } from "./serve-flags.ts"

const curlLine = (url: string) => {
  const message = { messageId: "1", role: "ROLE_USER", parts: [{ text: "hello" }] }
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } })
  return `curl -s ${url} -H 'Content-Type: application/json' -H 'A2A-Version: 1.0' -d '${body}'`
}

export const runServer = Effect.fnUntraced(function* (module: Option.Option<string>, input: ServeInput) {
  if (Option.isSome(module) === input.demo) {
    return yield* new CommandFailure({ message: "Give either a module to serve or --demo", exitCode: 2 })
  }
  const agent = Option.isSome(module) ? yield* loadAgent(module.value) : demoAgent
  const { role, lease, drain, concurrency } = input
  const engine = Engine.layer(agent, { role, lease, drain, limits: { runningTurns: concurrency } }).pipe(
    Layer.provide(storeFromUrl(input.store, input))
  )
  if (role === "worker") {
    yield* Layer.build(engine)
    yield* Console.log(`${agent.name} is working`)
  } else {
    const { url } = Context.get(yield* Layer.build(Layer.provide(Server.layer(input), engine)), Server)
    yield* Console.log(`${agent.name} is listening on ${url}\n\n  ${curlLine(url)}\n`)
  }
  return yield* Effect.never
}, Effect.scoped)
