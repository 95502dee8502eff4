/** Checks what an agent says of itself, since a module that is served has met no type checker. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decoder } from "../../domain/protocol/decode.ts"
import { AgentCard } from "../../domain/protocol/index.ts"
import { Id } from "../../domain/protocol/protojson.ts"
import type { AgentDescription } from "../../ports/agent/agent.ts"
import { InvalidSettings } from "../../ports/invalid-settings.ts"
import { cardOf } from "./card.ts"

const readDescription = decoder(
  Schema.Struct({
    name: Id.check(Schema.isMaxLength(255)),
    onCrash: Schema.optional(Schema.Literals(["fail", "resume"])),
    resumeVersion: Schema.optional(Schema.String),
    earlierVersions: Schema.optional(
      Schema.Array(
        Schema.Struct({
          resumeVersion: Schema.optional(Schema.String),
          run: Schema.declare(Predicate.isFunction, { expected: "a function" })
        })
      )
    ),
    mayReply: Schema.optional(Schema.Boolean)
  })
)
const readCard = decoder(AgentCard)

export const invalidAgents = (agents: ReadonlyArray<AgentDescription>): InvalidSettings | undefined => {
  for (const agent of agents) {
    const checked = Result.flatMap(readDescription(agent), () => readCard(cardOf(agent, [])))
    if (Result.isFailure(checked))
      return new InvalidSettings({ message: `The agent ${agent.name}: ${checked.failure.message}` })
    if (agents.some((other) => other !== agent && other.name === agent.name)) {
      return new InvalidSettings({
        message: `Two agents are named ${agent.name}, and tasks are kept by their agent's name`
      })
    }
  }
  return undefined
}
