import * as Effect from "effect/Effect"
import {
  ExtendedAgentCardNotConfigured,
  Unauthenticated,
  UnsupportedOperation
} from "../../domain/protocol/errors.ts"
import { cardOf } from "./card.ts"
import type { Handler } from "../operations/interceptors.ts"
import type { Security } from "../security/security.ts"

/** Only ever for a caller who has signed in (A2A 1.0 §13.3). */
export const extendedCard = ({ signIn }: Security): Handler<"GetExtendedAgentCard"> =>
  Effect.fnUntraced(function* (_, { agent, caller, scope, interfaces }) {
    if (agent.extendedCard === undefined) {
      return yield* new UnsupportedOperation({ message: "This agent has no extended card" })
    }
    if (caller.subject === "") {
      const message = "The extended card is for callers who have signed in"
      return yield* signIn.required
        ? new Unauthenticated({ message })
        : new ExtendedAgentCardNotConfigured({ message: `${message}, and this server has no way to sign in` })
    }
    return (
      agent.extendedCard(cardOf(agent, interfaces?.(scope.tenant) ?? [], signIn.schemes), caller) ??
      (yield* new ExtendedAgentCardNotConfigured({ message: "There is no extended card for this caller" }))
    )
  })
