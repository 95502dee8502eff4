/** What clients that do not join chunks are shown. */
import * as Effect from "effect/Effect"
import { expect, test } from "vitest"
import { foldFrames } from "../../../src/client.ts"
import demo from "../../../src/cli/serve/demo.ts"
import { clientOf, collect } from "../client/support.ts"
import { listen } from "../../support/engine.ts"
import { pieces } from "../../support/rpc.ts"

const whole = [{ text: pieces("chunk", 3) }]
const updatesIn = (events) => events.flatMap(({ artifactUpdate }) => artifactUpdate ?? [])

test("`tasks` joins the text of every task that is returned, and leaves streams alone", async () => {
  const client = await clientOf((await listen(demo, { joinChunks: "tasks", shareAnonymousTasks: true })).url)
  const { task } = await client.send("chunks 3")
  const { tasks } = await client.list({ includeArtifacts: true })
  for (const shown of [task, await client.get({ id: tasks[0].id }), tasks[0]])
    expect(shown?.artifacts?.[0].parts).toEqual(whole)
  const texts = updatesIn(await collect(client.stream("chunks 3"))).map(
    ({ artifact }) => artifact.parts[0].text
  )
  expect(texts.join("")).toBe(whole[0].text)
})

test("`streams` closes an artifact with its whole, on a resumed stream too", async () => {
  const client = await clientOf((await listen(demo, { joinChunks: "streams" })).url)
  const events = await collect(client.stream("chunks 3"))
  const task = await client.get({ id: events[0].task?.id ?? "" })
  const after = events.find(({ artifactUpdate }) => artifactUpdate?.append)?.position
  for (const seen of [events, await collect(client.subscribe({ id: task.id }, { after }))]) {
    const last = updatesIn(seen).at(-1)
    expect([last.artifact.parts, last.lastChunk, last.append]).toEqual([whole, true, undefined])
    expect(foldFrames(seen)?.artifacts).toEqual(task.artifacts)
  }
})

test("only text of one kind is joined", async () => {
  const parts = [
    { text: "a", mediaType: "text/markdown" },
    { text: "b" },
    { text: "c", filename: "c.txt" },
    { data: 1 },
    { text: "d" }
  ]
  const agent = { ...demo, run: (turn) => Effect.asVoid(turn.artifact("answer", parts)) }
  const client = await clientOf((await listen(agent, { joinChunks: "tasks" })).url)
  expect((await client.send("go")).task?.artifacts?.[0].parts).toEqual([
    { ...parts[0], text: "ab" },
    ...parts.slice(2)
  ])
})
