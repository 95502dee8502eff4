/** An answer is printed once, wherever its agent puts it. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect, it, onTestFinished, vi } from "vitest"
import { Transcript } from "../../../src/cli/client/transcript.ts"
import { cardFor, chunk, mock, status, task } from "../../application/client/support.ts"
import { run } from "../../support/process.ts"

const said = (text, messageId = text, role = "ROLE_AGENT") => ({ messageId, role, parts: [{ text }] })
const asked = said("Greet", "q", "ROLE_USER")
const remembered = (...history) => ({ task: { ...task("COMPLETED"), history } })
const working = { task: task("WORKING") }
const closing = (text) => ({
  statusUpdate: {
    ...status("COMPLETED").statusUpdate,
    status: { state: "TASK_STATE_COMPLETED", message: said(text) }
  }
})
const artifact = (artifactId, text, append = false) => ({
  artifactUpdate: { ...chunk(text, append).artifactUpdate, artifact: { artifactId, parts: [{ text }] } }
})

const printed = async (events) => {
  let text = ""
  vi.spyOn(process.stdout, "write").mockImplementation((piece) => Boolean((text += String(piece))))
  vi.spyOn(process.stderr, "write").mockImplementation(() => true)
  onTestFinished(() => void vi.restoreAllMocks())
  await Effect.runPromise(new Transcript(false).follow(Stream.fromIterable(events)))
  return text
}

it.each([
  ["only in the history", [remembered(asked, said("Old"), asked, said("Thinking"), said("Hello world"))]],
  ["in chunks in the history", [remembered(asked, said("Hel"), said("lo "), said("world"))]],
  ["there in chunks and whole", [remembered(asked, said("Hello "), said("world"), said("Hello world"))]],
  ["there as it grew", [remembered(asked, said("Hello"), said("Hello "), said("Hello world"))]],
  [
    "in an artifact and the closing status",
    [chunk("Hello ", false), chunk("world\n"), closing("Hello world")]
  ],
  [
    "in chunks that the whole replaces",
    [chunk("Hello "), chunk("world"), chunk("Hello world", false), status("COMPLETED")]
  ],
  ["in an artifact that is replaced as it grows", [chunk("Hel", false), chunk("Hello world", false)]],
  ["in chunks, then in another artifact", [chunk("Hello "), chunk("world"), artifact("b", "Hello world")]],
  [
    "in messages with one id",
    [working, { message: said("Hello ", "m") }, { message: said("world", "m") }, status("COMPLETED")]
  ],
  [
    "in a message and an artifact",
    [working, { message: asked }, { message: said("Hello world") }, chunk("Hello world", false)]
  ]
])("prints an answer that is %s", async (_, events) => {
  expect(await printed(events)).toBe("Hello world\n")
})

it.each([
  ["two artifacts that are alike", [artifact("a", "ok"), artifact("b", "ok")], "ok\nok\n"],
  [
    "one that only begins like the last",
    [chunk("a"), chunk("b"), artifact("b", "ab"), artifact("b", "c", true)],
    "ab\nabc\n"
  ],
  ["a closing status that says more", [chunk("ok", false), closing("Done")], "ok\nDone\n"],
  ["an artifact that is replaced by another text", [chunk("one", false), chunk("two", false)], "one\ntwo\n"]
])("prints all of %s", async (_, events, text) => {
  expect(await printed(events)).toBe(text)
})

it("gets the task after a stream that brought no answer, from the endpoint that it is given", async () => {
  const { url } = await mock(({ method, body }, { json, stream, result }) => {
    if (method === "GET") json(cardFor("http://127.0.0.1:1"))
    else if (body.method === "GetTask") result(remembered(asked, said("Hello")).task)
    else stream(working, status("COMPLETED"))
  })
  expect(await run(["stream", url, "Greet", "--endpoint", url])).toEqual({
    code: 0,
    stdout: "Hello\n",
    stderr: ""
  })
})
