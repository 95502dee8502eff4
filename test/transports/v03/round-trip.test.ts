import { Result } from "effect"
import { describe, expect, it } from "vitest"
import { Frame } from "../../../src/domain/task/frames.ts"
import { position } from "../../../src/domain/protocol/extensions.ts"
import { operations } from "../../../src/transports/gateway/operations.ts"
import { positionWriter, readPosition } from "../../../src/transports/gateway/position.ts"
import { seeds } from "../../support/random.ts"
import { dialects, sent, valuesOf } from "./values.ts"

describe.each(Object.keys(dialects))("the %s dialect of 0.3", (name) => {
  const dialect = dialects[name]
  const cases = seeds(100).flatMap((seed) => {
    const { calls, damaged } = valuesOf(seed, { references: name === "jsonRpc" })
    return Object.entries(calls).map(([operation, [request, response]]) => ({
      label: `${operation}, seed ${seed}`,
      operation,
      request,
      response,
      damaged
    }))
  })
  const readRequest = (operation, wire) =>
    operations[operation].decodeRequest(dialect.readRequest(operation, wire))
  const readResponse = (operation, wire) =>
    operations[operation].decodeResponse(dialect.readResponse(operation, wire))

  it("carries every request there and back", () => {
    for (const { label, operation, request } of cases) {
      const wire = sent(dialect.writeRequest(operation, request))
      expect(Result.merge(readRequest(operation, wire)), label).toStrictEqual(request)
    }
  })

  it("carries every response there and back", () => {
    for (const { label, operation, response } of cases) {
      const wire = sent(dialect.writeResponse(operation, response))
      expect(Result.merge(readResponse(operation, wire)), label).toStrictEqual(response)
    }
  })

  it("reads damaged input as a value or as a refusal that names a field, and never throws", () => {
    const refusals = cases
      .flatMap(({ operation, request, response, damaged }) => [
        Result.mapError(
          readRequest(operation, damaged(sent(dialect.writeRequest(operation, request)))),
          (error) => dialect.explain(operation, error)
        ),
        readResponse(operation, damaged(sent(dialect.writeResponse(operation, response))))
      ])
      .filter(Result.isFailure)
    expect(refusals.length).toBeGreaterThan(cases.length / 2)
    for (const { failure } of refusals) expect(failure.message).toMatch(/^[a-z].*: \w/s)
  })
})

describe("the position extension", () => {
  it("marks any frame, and reading it gives back the frame as it was", () => {
    for (const seed of seeds(100)) {
      const response = valuesOf(seed).calls.SubscribeToTask[1]
      const frame = new Frame(seed, response)
      const marked = positionWriter([position.uri])(frame)
      expect(marked.final).toBe(frame.final)
      expect(sent(readPosition(JSON.parse(marked.json)))).toStrictEqual({ response, position: String(seed) })
      expect(frame.json).not.toContain(position.uri)
    }
  })

  it("leaves frames alone unless the caller asked for it", () => {
    const frame = new Frame(3, valuesOf(1).calls.SubscribeToTask[1])
    expect(positionWriter(["urn:other"])(frame)).toBe(frame)
    expect(readPosition(frame.response)).toEqual({ response: frame.response })
  })
})
