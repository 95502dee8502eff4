import * as Effect from "effect/Effect"
import { invalidField } from "../../domain/protocol/errors.ts"
import { ceilToMillis } from "../../domain/protocol/protojson.ts"
import { toTask } from "../../domain/task/view.ts"
import type { ListPosition } from "../../ports/store/task-store.ts"
import type { Ledger } from "../ledger/ledger.ts"
import type { UnaryUseCase } from "./call.ts"
import { forCaller } from "./caller-errors.ts"

// A token is only a position, and the query is scoped whatever it says, so it needs no signature.
const tokenOf = ({ statusAt, id }: ListPosition) => Buffer.from(`${statusAt} ${id}`).toString("base64url")

const positionOf = (token: string) => {
  const [, statusAt, id] = /^(\d{1,15}) ([\w-]+)$/.exec(Buffer.from(token, "base64url").toString()) ?? []
  return id === undefined
    ? Effect.fail(invalidField("pageToken", "Expected the nextPageToken of an earlier page"))
    : Effect.succeed<ListPosition>({ statusAt: Number(statusAt), id })
}

export const list = (ledger: Ledger): UnaryUseCase<"ListTasks"> =>
  Effect.fnUntraced(function* (request, { scope }) {
    const { contextId, status, statusTimestampAfter, pageToken, pageSize = 50 } = request
    const { historyLength, includeArtifacts = false } = request
    const state = status === "TASK_STATE_UNSPECIFIED" ? undefined : status
    const { entries, total } = yield* forCaller(
      ledger.store.list({
        scope,
        contextId,
        state,
        statusAtOrAfter: statusTimestampAfter === undefined ? undefined : ceilToMillis(statusTimestampAfter),
        after: pageToken === undefined ? undefined : yield* positionOf(pageToken),
        limit: pageSize + 1
      })
    )
    const page = entries.slice(0, pageSize)
    const last = entries.length > pageSize ? page.at(-1) : undefined
    const tasks = yield* forCaller(
      ledger.readAllIn(
        scope,
        page.map(({ id }) => id),
        ({ view }) =>
          // A task may have moved on between the two reads.
          (state ?? view.status.state) === view.status.state
            ? toTask(view, { historyLength, includeArtifacts })
            : undefined
      )
    )
    return { tasks, nextPageToken: last ? tokenOf(last) : "", pageSize, totalSize: total }
  })

export const get =
  (ledger: Ledger): UnaryUseCase<"GetTask"> =>
  ({ id, historyLength }, { scope }) =>
    Effect.map(ledger.readIn(scope, id), (fold) => toTask(fold.view, { historyLength }))
