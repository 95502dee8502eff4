/**
 * A binding of one's own, with both its halves. A call is a POST to `/Operation` whose body is the request, and the
 * answer is lines of JSON. Serve it with `a2a-ledger serve examples/ndjson-binding.ts`, and try
 * `curl -N localhost:4101/SendStreamingMessage -d '{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"hi"}]}}'`.
 */
import { once } from "node:events"
import * as Http from "node:http"
import * as Https from "node:https"
import { Agent } from "a2a-ledger"
import {
  type CallError,
  type ClientBinding,
  decodeResponse,
  errorFromJson,
  type OperationName,
  type ResponseOf,
  type TransportCall,
  TransportError
} from "a2a-ledger/client"
import { type BindingHost, errorToJson, linkOf, type ServerBinding } from "a2a-ledger/node"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"

const protocolBinding = "https://example.com/bindings/ndjson/v1"

const answer = ({ call }: BindingHost, request: Http.IncomingMessage, response: Http.ServerResponse) =>
  call({
    operation: request.url?.slice(1) ?? "",
    serviceParameters: request.headers,
    // A request that is refused half way must stay open for its answer.
    body: Stream.fromAsyncIterable<Uint8Array, unknown>(
      request.iterator({ destroyOnReturn: false }),
      (cause) => cause
    ),
    peer: request.socket.remoteAddress,
    link: linkOf(request.socket)
  }).pipe(
    Stream.catch((error) => Stream.succeed({ error: errorToJson(error) })),
    Stream.runForEach((line) =>
      Effect.callback<void>(
        (resume) => void response.write(`${JSON.stringify(line)}\n`, () => resume(Effect.void))
      )
    ),
    Effect.map(() => response.end())
  )

export const ndjsonServer = (port: number): ServerBinding => ({
  name: "ndjson",
  protocolBinding,
  open: Effect.fnUntraced(function* (host) {
    const fork = Effect.runForkWith(yield* Effect.context<never>())
    const { tls } = host
    const server = tls
      ? Https.createServer({ ...tls, requestCert: tls.ca !== undefined })
      : Http.createServer()
    server.on("request", (request: Http.IncomingMessage, response: Http.ServerResponse) => {
      response.setHeader("content-type", "application/x-ndjson").setHeader("connection", "close")
      const fiber = fork(answer(host, request, response))
      response.on("close", () => fiber.interruptUnsafe())
    })
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
    yield* Effect.tryPromise(() => once(server.listen(port, host.host), "listening"))
    const address = server.address()
    const taken = typeof address === "object" ? address?.port : port
    return { url: ({ hostname }) => `${tls ? "https" : "http"}://${hostname}:${taken}/` }
  })
})

const Line = Schema.fromJsonString(
  Schema.Struct({
    result: Schema.optionalKey(Schema.Unknown),
    position: Schema.optionalKey(Schema.String),
    error: Schema.optionalKey(Schema.Unknown)
  })
)

const broken = (reason: TransportError["reason"]) => (cause: unknown) =>
  new TransportError({ reason, message: String(cause), cause })

export const ndjsonClient: ClientBinding = {
  protocolBinding,
  versions: ["1.0"],
  open: ({ url }) => {
    const call = <Name extends OperationName>(operation: Name, request: unknown, details: TransportCall) =>
      Effect.tryPromise({
        try: (signal) =>
          fetch(url + operation, {
            method: "POST",
            headers: details.serviceParameters,
            body: JSON.stringify(request),
            signal
          }),
        catch: broken("disconnected")
      }).pipe(
        Effect.map(({ body }) =>
          body
            ? Stream.fromReadableStream({ evaluate: () => body, onError: broken("disconnected") })
            : Stream.empty
        ),
        Stream.unwrap,
        Stream.decodeText,
        Stream.splitLines,
        Stream.mapEffect((text) => Effect.mapError(Schema.decodeEffect(Line)(text), broken("bad-response"))),
        Stream.mapEffect(
          ({
            result,
            position,
            error
          }): Effect.Effect<{ response: ResponseOf<Name>; position?: string }, CallError> =>
            error
              ? Effect.fail(errorFromJson(error))
              : Effect.map(decodeResponse(operation, result), (response) => ({ response, position }))
        )
      )
    return Effect.succeed({
      stream: call,
      unary: (operation, request, details) =>
        Effect.flatMap(Stream.runCollect(call(operation, request, details)), ([first]) =>
          first ? Effect.succeed(first.response) : Effect.fail(broken("disconnected")("No answer came"))
        )
    })
  }
}

export default Agent.make({ name: "Echo", description: "Echoes", run: (turn) => turn.complete(turn.text) })

export const options = { bindings: [ndjsonServer(Number(process.env.NDJSON_PORT ?? 4101))] }
