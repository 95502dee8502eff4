import { existsSync } from "node:fs"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { ServerOptions } from "../../node.ts"
import type { EngineOptions } from "../../wiring/engine.ts"
import type { Agent } from "../../ports/agent/agent.ts"
import { CommandFailure } from "../shared/output.ts"

const isAgent = (value: unknown): value is Agent =>
  Predicate.isObject(value) &&
  Predicate.isString(value.name) &&
  Predicate.isString(value.description) &&
  Predicate.isFunction(value.run)

export interface ServedModule {
  readonly agent: Agent
  /** The module's `options` export: what flags cannot say, such as hooks, bindings and the tenants' agents. */
  readonly options: EngineOptions & Pick<ServerOptions, "bindings">
}

export const loadAgent = Effect.fnUntraced(function* (
  path: string
): Effect.fn.Return<ServedModule, CommandFailure> {
  const refuse = (why: string) => new CommandFailure({ message: `Cannot serve ${path}: ${why}` })
  if (!existsSync(path)) return yield* refuse("there is no such file")
  const { default: agent, options = {} } = yield* Effect.tryPromise({
    try: (): Promise<{ readonly default?: unknown; readonly options?: ServedModule["options"] }> =>
      import(pathToFileURL(path).href),
    catch: (error) => refuse(String(error))
  })
  if (isAgent(agent)) return { agent, options }
  return yield* refuse("its default export is not an Agent.make({ name, description, run })")
})
