/**
 * An agent that hands each message to another and passes its output on. Kill it in mid-task and start it again:
 * it picks the same child task up where it is. Cancel its task, and the child is canceled too.
 *
 *   a2a-ledger serve --demo --store memory --port 4101
 *   SPECIALIST_URL=http://127.0.0.1:4101 a2a-ledger serve examples/delegation.ts
 *   a2a-ledger stream http://127.0.0.1:4100 "steps 20 500"
 */
import { Agent } from "a2a-ledger"
import { classify, Client, textOf } from "a2a-ledger/client"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

export const relayTo = (url: string) =>
  Agent.make({
    name: "Relay",
    description: "Hands its work to a specialist",
    onCrash: "resume",
    run: Effect.fnUntraced(function* (turn) {
      const child = yield* turn.delegate("work", yield* Client.make(url), turn.message.parts)
      yield* Stream.runForEach(child.events, ({ artifactUpdate }) => {
        if (artifactUpdate === undefined) return Effect.void
        const { artifact, append } = artifactUpdate
        return turn[append ? "append" : "artifact"](artifact.artifactId, artifact.parts)
      })
      const { task, message } = yield* child.result
      if (task === undefined) return yield* turn.complete(message?.parts)
      if (task.status.state === "TASK_STATE_COMPLETED") return yield* turn.complete()
      return yield* turn.fail(`The specialist did not finish. ${textOf(task)}`, classify(task))
    })
  })

export default relayTo(process.env.SPECIALIST_URL ?? "http://127.0.0.1:4101")
