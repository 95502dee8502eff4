/** Reads W3C Trace Context. What is malformed is dropped, since it would enter the log and go on to webhooks. */
import type { ServiceParameters, TraceContext } from "../../domain/caller.ts"

// A later version may add fields, which a reader of version 00 leaves out.
const traceparentPattern = /^(?!ff)([\da-f]{2})(-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(-|$)/

const memberPattern = /^[a-z\d][a-z\d_*/@-]{0,255}=[ -+\--<>-~]{1,256}$/

const tracestateOf = (given: string) => {
  // Past the 512 characters that have to be passed on, whole members are dropped from the end.
  const kept = given.length > 512 ? given.slice(0, Math.max(0, given.lastIndexOf(",", 512))) : given
  const members = kept
    .split(",")
    .map((member) => member.trim())
    .filter(Boolean)
  const isValid =
    members.length > 0 && members.length <= 32 && members.every((one) => memberPattern.test(one))
  return isValid ? members.join(",") : undefined
}

export const traceContextOf = (parameters: ServiceParameters): TraceContext | undefined => {
  if (parameters.traceparent === undefined) return undefined
  const [, version, fields, more] = traceparentPattern.exec(parameters.traceparent) ?? []
  if (fields === undefined || (version === "00" && more)) return undefined
  const traceparent = `00${fields}`
  const tracestate = tracestateOf(parameters.tracestate ?? "")
  return tracestate === undefined ? { traceparent } : { traceparent, tracestate }
}
