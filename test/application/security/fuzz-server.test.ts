/** Spoiled requests on each binding: every one is answered, and never with an internal error. */
import { on, once } from "node:events"
import { Agent, request } from "node:http"
import { connect } from "node:http2"
import { text } from "node:stream/consumers"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { describe, expect, onTestFinished, test } from "vitest"
import { WebSocket } from "ws"
import demo from "../../../src/cli/serve/demo.ts"
import { storeFromUrl } from "../../../src/wiring/stores.ts"
import { protocols } from "../../../src/transports/grpc/rpcs.ts"
import { operationNames, operations } from "../../../src/transports/gateway/operations.ts"
import * as V03 from "../../../src/transports/v03/index.ts"
import { seeded } from "../../support/random.ts"
import { message, result } from "../../support/rpc.ts"
import { corrupt, mutate, samplesAbout, spoil, times } from "./mutations.ts"
import { unreachedWebhooks } from "./support.ts"
import { listenOnAll } from "./wires.ts"

/** `attempt` makes one spoiled call, and gives what was sent and the reason of the refusal, if any. */
const fuzz = async (names, setUp) => {
  const errors = []
  const logger = Logger.make(({ logLevel, message }) => logLevel === "Error" && errors.push(message))
  const store = Layer.merge(storeFromUrl("sqlite::memory:", {}), Logger.layer([logger]))
  const server = await listenOnAll(demo, { store, push: unreachedWebhooks })
  const { task } = await result(server.url, "SendMessage", { message: message("hello") })
  const samples = samplesAbout(task.id)
  const random = seeded(1)
  const attempt = await setUp(server, random)
  const reasons = new Set()
  for (const run of times(300)) {
    const name = random.pick([...names, "SendMessage", "SendMessage"])
    const [sent, reason] = await attempt(name, samples[name])
    const isFault = reason === "INTERNAL_ERROR" || reason === "UNAVAILABLE" || errors.length > 0
    if (isFault)
      expect.fail(`Run ${run}, ${name}: ${reason} ${errors.join()} on ${String(sent).slice(0, 1500)}`)
    reasons.add(reason)
  }
  // The requests reach both the decoders' refusals and the use cases.
  expect([...reasons]).toEqual(expect.arrayContaining([undefined, "INVALID_PARAMS"]))
  expect({}.polluted).toBeUndefined()
}

const reasonIn = (body) => {
  const v03 = { "-32602": "INVALID_PARAMS", "-32603": "INTERNAL_ERROR" }
  return /"reason":"(\w+)"/.exec(body)?.[1] ?? v03[/^\{"code":(-\d+)/.exec(body)?.[1]]
}

const httpTo = (url, version) => {
  const agent = new Agent({ keepAlive: true })
  onTestFinished(() => agent.destroy())
  const headers = { "content-type": "application/json", "a2a-version": version }
  return async (method, path, body) => {
    const [response] = await once(request(url, { method, path, headers, agent }).end(body), "response")
    const answer = await text(response)
    return [`${path} ${body}`, response.statusCode >= 500 ? "INTERNAL_ERROR" : reasonIn(answer)]
  }
}

describe.each(["1.0", "0.3"])("version %s", (version) => {
  const isOld = version === "0.3"
  const names = operationNames.filter((name) => !isOld || V03.methods[name])
  const written = (dialect, name, sample) => (isOld ? dialect.writeRequest(name, sample) : sample) ?? {}

  test("on JSON-RPC", () =>
    fuzz(names, ({ url }, random) => {
      const send = httpTo(url, version)
      return (name, sample) => {
        const params = written(V03.jsonRpc, name, sample)
        return send(
          "POST",
          "/",
          spoil(random, { jsonrpc: "2.0", id: 1, method: isOld ? V03.methods[name] : name, params })
        )
      }
    }))

  test("on REST", () =>
    fuzz(operationNames, ({ url }, random) => {
      const send = httpTo(url, version)
      return (name, sample) => {
        const { method, path } = random.pick(isOld ? V03.routesOf(name) : operations[name].routes)
        const query = method === "POST" ? "" : `?${new URLSearchParams(sample).toString()}`
        const target = path.replace(/\{(\w+)\}/g, (_, field) => sample[field]) + query
        if (method === "POST" && random.chance(0.8))
          return send(method, target, spoil(random, written(V03.rest, name, sample)))
        const spoiled = corrupt(random, target.slice(1)).toString("latin1")
        return send(method, `/${spoiled.replace(/[^!-~]/g, (unit) => `%${unit.charCodeAt(0).toString(16)}`)}`)
      }
    }))

  test("on gRPC", () =>
    fuzz(names, ({ grpcAddress }, random) => {
      const session = connect(`http://${grpcAddress}`)
      onTestFinished(() => session.destroy())
      return async (name, sample) => {
        const rpc = protocols[version].rpcs.get(name)
        const body = corrupt(random, rpc.request.encode(written(V03.grpc, name, sample)))
        const prefix = Buffer.alloc(5)
        prefix.writeUInt32BE(body.length, 1)
        const headers = {
          ":method": "POST",
          ":path": rpc.path,
          "content-type": "application/grpc",
          te: "trailers"
        }
        const stream = session.request(headers).end(Buffer.concat([prefix, body]))
        let status
        for (const event of ["response", "trailers"])
          stream.on(event, (fields) => (status ??= fields["grpc-status"]))
        await once(stream.resume(), "close")
        const known = { 0: undefined, 3: "INVALID_PARAMS", 5: "TASK_NOT_FOUND", 9: "REFUSED", 12: "REFUSED" }
        return [body.toString("hex"), status in known ? known[status] : "INTERNAL_ERROR"]
      }
    }))
})

test("on WebSocket", () =>
  fuzz(operationNames, async ({ url }, random) => {
    const socket = new WebSocket(url.replace("http", "ws"), "a2a.v1", { headers: { "a2a-version": "1.0" } })
    onTestFinished(() => socket.terminate())
    const messages = on(socket, "message", { close: ["close"] })
    await once(socket, "open")
    const next = async () => String((await messages.next()).value[0])
    let id = 0
    return async (method, params) => {
      // Whatever a spoiled envelope brings, the connection goes on to answer a whole one.
      const control = {
        method: random.pick(["ws/CancelStream", "ws/Authenticate"]),
        params: { id: 0, credentials: {} }
      }
      const loose = random.chance(0.9) ? { method, params } : { ...control, id: undefined }
      const envelope = spoil(random, { jsonrpc: "2.0", id: `loose ${id}`, ...loose }).toString()
      socket.send(envelope)
      const serviceParams = random.chance(0.2)
        ? mutate(random, { "last-event-id": "1", traceparent: "0" })
        : "{}"
      const call = `{"jsonrpc":"2.0","id":${++id + 100},"method":"${method}","serviceParams":${serviceParams},"params":${mutate(random, params)}}`
      socket.send(call)
      let answer
      do answer = await next()
      while (!answer.includes(`"id":${id + 100},`) && reasonIn(answer) !== "INTERNAL_ERROR")
      return [`${envelope} ${call}`, reasonIn(answer)]
    }
  }))
