/** Nodes as real processes on one database, and what a client sees of them. */
import { randomUUID } from "node:crypto"
import { expect } from "vitest"
import { openStore } from "../application/audit/support.ts"
import { serve } from "../support/process.ts"
import { events, message, post, result } from "../support/rpc.ts"
import { eventually } from "../adapters/sql/support.ts"

export { eventually }

export const node = (store, ...flags) => serve(["--demo", "--store", store, ...flags])

export const readiness = async ({ url }) => (await fetch(`${url}readyz`)).status

export const keyed = () => ({ headers: { "idempotency-key": randomUUID() } })

export const start = async ({ url }, text, options) => {
  const request = { message: message(text), configuration: { returnImmediately: true } }
  return (await result(url, "SendMessage", request, options)).task
}

export const reaches = ({ url }, id, state) =>
  eventually(async () => {
    const task = await result(url, "GetTask", { id })
    expect(task.status.state).toBe(`TASK_STATE_${state}`)
    return task
  })

/** Follows a task from its first generation. `ended` settles when the server ends the stream. */
export const watch = async ({ url }, id, after = 1) => {
  const response = await post(url, "SubscribeToTask", { id }, { headers: { "last-event-id": String(after) } })
  const frames = []
  const ended = (async () => {
    for await (const { id, data } of events(response)) if (data.result) frames.push({ id, ...data.result })
  })()
  const text = () =>
    frames
      .flatMap(({ artifactUpdate }) => artifactUpdate?.artifact.parts.map(({ text }) => text) ?? [])
      .join("")
  return { frames, ended, text, sees: (piece) => eventually(() => expect(text()).toContain(piece)) }
}

export const expectGapless = (frames) =>
  expect(frames.map(({ id }) => id)).toEqual(frames.map((_, index) => frames[0].id + index))

export const expectCleanAudit = async (store) =>
  expect(await openStore(store, { access: "read" }).damaged()).toEqual([])
