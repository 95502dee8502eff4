/** A mount on Effect's HTTP modules: as routes for any `HttpRouter`, and as a fetch handler. */
import * as ByteSize from "effect/ByteSize"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as HttpEffect from "effect/http/HttpEffect"
import * as HttpIncomingMessage from "effect/http/HttpIncomingMessage"
import * as HttpRouter from "effect/http/HttpRouter"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { tooLarge } from "../../gateway/bounds.ts"
import { cutShort, tooSlow } from "./body.ts"
import { type BodyLimits, type HttpReply, type HttpRequest, splitTarget } from "./exchange.ts"
import { makeMount, type Mount } from "./mount.ts"
import type { RouteOptions } from "./options.ts"
import { keepAliveComment } from "./sse.ts"

// The read outlives its time limit, since interrupting it would drop the connection before the refusal is sent.
const readBody = (request: HttpServerRequest, limits: BodyLimits, scope: Scope.Scope) =>
  request.arrayBuffer.pipe(
    Effect.provideService(
      HttpIncomingMessage.MaxBodySize,
      ByteSize.bytes(Math.min(limits.requestBytes, Number.MAX_SAFE_INTEGER))
    ),
    Effect.mapBoth({
      onSuccess: (buffer) => new Uint8Array(buffer),
      onFailure: ({ reason }) =>
        reason._tag === "RequestParseError" && reason.reason === "BodyTooLarge"
          ? tooLarge(limits)
          : cutShort()
    }),
    Effect.forkIn(scope, { startImmediately: true }),
    Effect.flatMap(Fiber.join),
    Effect.timeoutOrElse({ duration: limits.bodyMillis, orElse: () => Effect.fail(tooSlow(limits)) })
  )

const fromEffect = (request: HttpServerRequest, scope: Scope.Scope): HttpRequest => {
  const [path, query] = splitTarget(request.url)
  const original = URL.parse(request.originalUrl)
  const whole = original?.pathname ?? path
  return {
    method: request.method,
    // A prefixed router hands on `/` for its bare prefix.
    base: whole.endsWith(path) ? whole.slice(0, -path.length) : path === "/" ? whole : "",
    path,
    query,
    headers: request.headers,
    host: original?.host ?? "",
    secure: original?.protocol === "https:",
    peer: Option.getOrUndefined(request.peerAddress),
    readBody: (limits) => readBody(request, limits, scope)
  }
}

const toResponse = ({ status, headers, body }: HttpReply, keepAliveMillis: number) => {
  if (body === "") return HttpServerResponse.empty({ status, headers })
  if (typeof body === "string") return HttpServerResponse.text(body, { status, headers })
  const keepAlives = Stream.fromEffectRepeat(Effect.as(Effect.sleep(keepAliveMillis), keepAliveComment))
  const events = Stream.merge(body, keepAlives, { haltStrategy: "left" })
  return HttpServerResponse.stream(Stream.encodeText(events), { status, headers })
}

const httpApp = (mount: Mount) =>
  Effect.gen(function* () {
    const request = fromEffect(yield* HttpServerRequest, yield* Scope.Scope)
    return toResponse(yield* mount.answer(request), mount.keepAliveMillis)
  })

export const routes = (options: RouteOptions) =>
  HttpRouter.use(
    Effect.fnUntraced(function* (router) {
      const mount = yield* makeMount(options)
      const prefix = decodeURI(mount.prefix.slice(1)).replaceAll(":", "::")
      yield* router.add("*", prefix ? `/${prefix}/*` : "/*", httpApp(mount))
    })
  )

export type FetchHandler = (request: Request) => Promise<Response>

export const fetchHandler = (mount: Mount): Effect.Effect<FetchHandler> =>
  Effect.map(Effect.context<never>(), (context) => {
    const handle = HttpEffect.toWebHandlerWith<never, HttpServerRequest | Scope.Scope>(context)(
      Effect.interruptible(httpApp(mount))
    )
    return (request) => handle(request)
  })
