/** Who may reach a mount: the checks that keep a server meant for this machine to this machine. */
import { Forbidden } from "../../domain/errors.ts"
import { isLoopback } from "../listen.ts"
import type { HttpRequest } from "./exchange.ts"

const nameOf = (host: string) => host.replace(/:\d*$/, "").toLowerCase()

export interface AccessRules {
  /** Answer only to this machine's names. A page that rebinds its own name to 127.0.0.1 still sends that name. */
  readonly localNamesOnly: boolean
  /** Answer only to peers on this machine, which a mount in another's server cannot take for granted. */
  readonly localPeersOnly: boolean
  readonly publicUrl: URL | undefined
  readonly allowsOrigin: (origin: string) => boolean
}

export const makeAccess = ({ localNamesOnly, localPeersOnly, publicUrl, allowsOrigin }: AccessRules) => {
  const remedy = localPeersOnly
    ? "give the engine an authenticator, or allow anonymous callers"
    : "give the server its public URL"

  const isOwnName = (name: string) => isLoopback(name) || name === publicUrl?.hostname

  const checkOrigin = ({ headers: { origin }, host }: HttpRequest): Forbidden | undefined => {
    if (origin === undefined || origin === publicUrl?.origin || allowsOrigin(origin)) return undefined
    const page = URL.parse(origin)
    return page && (page.host === host || (localNamesOnly && isLoopback(page.hostname)))
      ? undefined
      : new Forbidden({ message: "Pages of this Origin may not call this server: allow it with CORS" })
  }

  const check = (request: HttpRequest): Forbidden | undefined => {
    if (!localNamesOnly) return undefined
    if (localPeersOnly && request.peer !== undefined && !isLoopback(request.peer)) {
      return new Forbidden({ message: `This server answers its own machine only: ${remedy}` })
    }
    return isOwnName(nameOf(request.host))
      ? checkOrigin(request)
      : new Forbidden({ message: `This server does not answer to this Host: ${remedy}` })
  }

  return {
    check,
    /** Browsers apply no CORS to a WebSocket, so its `Origin` is checked on any address. */
    checkUpgrade: (request: HttpRequest) => (localNamesOnly ? check(request) : checkOrigin(request))
  }
}
