import { existsSync } from "node:fs"
import { pathToFileURL } from "node:url"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { type Agent, isAgent } from "../ports/agent.ts"
import { CommandFailure } from "./failure.ts"

export const loadAgent = Effect.fnUntraced(function* (path: string): Effect.fn.Return<Agent, CommandFailure> {
  const refuse = (why: string) => new CommandFailure({ message: `Cannot serve ${path}: ${why}` })
  if (!existsSync(path)) return yield* refuse("there is no such file")
  const module = yield* Effect.tryPromise({
    try: (): Promise<unknown> => import(pathToFileURL(path).href),
    catch: (error) => refuse(String(error))
  })
  if (Predicate.hasProperty(module, "default") && isAgent(module.default)) return module.default
  return yield* refuse("its default export is not an Agent.make({ name, description, run })")
})
