/** The inspector's own server. It shows every tenant's tasks, so it answers only this machine, and only with its token. */
import { hash, randomBytes, timingSafeEqual } from "node:crypto"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { StoreAddress } from "../../application/inspector/commands.ts"
import { type InspectedStore, makeInspection } from "../../application/inspector/inspection.ts"
import { splitTarget } from "../http/server/exchange.ts"
import { listenAside, namesLoopback, type ServeError } from "../gateway/listen.ts"
import { answerApi } from "./api.ts"
import { loadAssets } from "./assets.ts"
import { refusal, type Reply } from "./reply.ts"

/** The options of `serveInspector`. */
export interface InspectorOptions extends StoreAddress {
  /** A free one unless given. */
  readonly port?: number | undefined
  /** How many bytes of logs it holds in memory, over all open tasks. A longer log is shown that far. 64 MiB unless given. */
  readonly logBytes?: number | undefined
}

const policy = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // The browser itself then refuses to read a string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'"
]

const guardHeaders = {
  "content-security-policy": policy.join("; "),
  // The token is in the page's address.
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "cross-origin-opener-policy": "same-origin",
  "cache-control": "no-store",
  allow: "GET, HEAD"
}

const send = (response: ServerResponse, { status, type, body, isDownload }: Reply) => {
  if (isDownload) response.setHeader("content-disposition", "attachment")
  response.writeHead(status, { ...guardHeaders, "content-type": type }).end(body)
}

const digestOf = (text: string) => hash("sha256", text, "buffer")

/** Listens on 127.0.0.1 for as long as the scope lasts, and gives the page's URL, which holds its token. */
export const serveInspector = Effect.fnUntraced(function* ({
  port = 0,
  logBytes = 64 * 2 ** 20,
  ...address
}: InspectorOptions = {}): Effect.fn.Return<string, ServeError, InspectedStore | Scope.Scope> {
  const token = randomBytes(24).toString("hex")
  const inspection = yield* makeInspection(logBytes, address)
  const assets = yield* Effect.cached(Effect.uninterruptible(Effect.promise(loadAssets)))
  const fork = yield* FiberSet.makeRuntime<InspectedStore>()

  const answer = Effect.fnUntraced(function* ({ method, url = "", headers }: IncomingMessage) {
    if (!namesLoopback(headers.host)) return refusal(403, "The inspector does not answer to this Host")
    const [target, query] = splitTarget(url)
    const [, shown = "", path] = /^\/([^/]*)(?:\/(.*))?$/.exec(target) ?? []
    if (path === undefined || !timingSafeEqual(digestOf(shown), digestOf(token))) {
      return refusal(403, "Open the whole URL that the inspector printed. Its token changes at each start.")
    }
    if (method !== "GET" && method !== "HEAD") return refusal(405, "The inspector only reads")
    return (yield* assets).get(path) ?? (yield* answerApi(inspection, path, query))
  })

  const server = createServer((request, response) => {
    const fiber = answer(request).pipe(
      Effect.catchDefect((defect) =>
        Effect.as(
          Effect.logError("The inspector failed", defect),
          refusal(500, "The inspector failed: see its log")
        )
      ),
      Effect.map((reply) => send(response, reply)),
      fork
    )
    response.on("close", () => response.writableEnded || fiber.interruptUnsafe())
  })
  return `${yield* listenAside(server, "127.0.0.1", port)}/${token}/`
})
