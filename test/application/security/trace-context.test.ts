import { expect, test } from "vitest"
import { traceContextOf } from "../../../src/transports/gateway/trace-context.ts"
import { listen } from "../../support/engine.ts"
import { message, result } from "../../support/rpc.ts"
import { mirror, seenBy } from "./support.ts"

const [trace, span] = ["ab".repeat(16), "cd".repeat(8)]
const traceparent = `00-${trace}-${span}-01`

test("a caller's trace context reaches the turn", async () => {
  const headers = { traceparent, tracestate: "a=1, b@c=2" }
  const sent = await result(
    (await listen(mirror)).url,
    "SendMessage",
    { message: message("hi") },
    { headers }
  )
  expect(seenBy(sent).trace).toEqual({ traceparent, tracestate: "a=1,b@c=2" })
})

test.each([
  "",
  traceparent.toUpperCase(),
  traceparent.slice(0, -1),
  `${traceparent}-more`,
  `${traceparent}\n`,
  `${traceparent}, ${traceparent}`,
  `ff-${trace}-${span}-01`,
  `00-${"0".repeat(32)}-${span}-01`,
  `00-${trace}-${"0".repeat(16)}-01`
])("the traceparent %j is dropped, with its tracestate", (malformed) => {
  expect(traceContextOf({ traceparent: malformed, tracestate: "a=1" })).toBeUndefined()
})

test("a later version is read as version 00", () => {
  expect(traceContextOf({ traceparent: `01-${trace}-${span}-01-more` })).toEqual({ traceparent })
})

test.each(["a", "A=1", "a=1\r\nb: 2", "a=é", "k=v,".repeat(33)])(
  "the tracestate %j is dropped",
  (tracestate) => {
    expect(traceContextOf({ traceparent, tracestate })).toEqual({ traceparent })
  }
)

test("a long tracestate loses whole members from its end", () => {
  const members = ["a", "b", "c"].map((key) => `${key}=${"x".repeat(200)}`)
  expect(traceContextOf({ traceparent, tracestate: members.join() }).tracestate).toBe(
    members.slice(0, 2).join()
  )
})
