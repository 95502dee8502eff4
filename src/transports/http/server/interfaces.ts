/** Where a card tells its reader to call. */
import type { AgentInterface } from "../../../domain/protocol/index.ts"
import { isLoopback } from "../../../application/address.ts"
import { authorityOf } from "../../gateway/listen.ts"
import { type Binding, bindingNames } from "../../gateway/operations.ts"
import type { HttpRequest } from "./exchange.ts"
import type { MountSettings } from "./options.ts"

/** The addresses of the bindings that a server has besides JSON-RPC and REST, given the mount's URL. */
export type OtherBindings = (root: URL) => { readonly grpc?: string | undefined; readonly websocket?: string }

/** A DNS name and a port. */
const longestHost = 260

/**
 * Without a public URL this is the URL that the request itself names. Anyone can send `X-Forwarded-Host`, so it
 * is never believed; `X-Forwarded-Proto` can only turn `http` into `https`.
 */
export const rootOf = (request: HttpRequest, { publicUrl, prefix }: MountSettings): URL => {
  if (publicUrl) return publicUrl
  const secure = request.secure || request.headers["x-forwarded-proto"]?.startsWith("https")
  const root = new URL(secure ? "https://localhost" : "http://localhost")
  // The setters take nothing but a host and a path.
  root.host = request.host.slice(0, longestHost)
  root.pathname = `${request.base}${prefix}/`
  return root
}

const plainPath = /^(\/[\w~-][\w.~-]*)*$/

/**
 * The mount's URL at the socket that a request came to. A callback's token is sent there, so the `Host` header has
 * only a veto: if it names anything else, a proxy or a mapped port is in between, and the socket is not the way in.
 */
export const socketRootOf = ({ socket, secure, host, base }: HttpRequest, { prefix }: MountSettings) => {
  if (!socket?.localAddress || !socket.localPort || !plainPath.test(base)) return undefined
  const scheme = secure ? "https" : "http"
  const address = socket.localAddress.replace(/^::ffff:/, "")
  const own = URL.parse(`${scheme}://${authorityOf(address, socket.localPort)}${base}${prefix}/`)
  const named = URL.parse(`${scheme}://${host}`)
  if (!own || own.port !== named?.port) return undefined
  const isDirect = own.hostname === named.hostname || (isLoopback(address) && isLoopback(named.hostname))
  return isDirect ? own.href : undefined
}

/** 1.0 comes first, since clients take the first that they know. 0.3 has neither tenants nor WebSocket. */
export const interfacesAt = (root: URL, tenant: string, v03: boolean, others?: OtherBindings) => {
  // A client puts `/message:send` straight after the REST URL.
  const urls = { jsonrpc: root.href, rest: root.href.replace(/\/$/, ""), ...others?.(root) }
  const offer = (protocolVersion: string, ...bindings: ReadonlyArray<Binding>) =>
    bindings.flatMap((binding): ReadonlyArray<AgentInterface> => {
      const url = urls[binding]
      return url
        ? [{ url, protocolBinding: bindingNames[binding], tenant: tenant || undefined, protocolVersion }]
        : []
    })
  return [
    ...offer("1.0", "jsonrpc", "rest", "grpc", "websocket"),
    ...(v03 && !tenant ? offer("0.3", "jsonrpc", "rest", "grpc") : [])
  ]
}
