import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { plainUrl, plainUrlRule } from "../../../application/address.ts"
import { ServeError } from "../../gateway/listen.ts"

/** Where the HTTP bindings are mounted, and who may reach them. */
export interface RouteOptions {
  /** The path to mount under, such as `/agents/researcher`. */
  readonly prefix?: string | undefined
  /** The URL at which clients reach that path, for the card and for callbacks. Without it, the card has each request's own. */
  readonly publicUrl?: string | undefined
  /** Serves protocol 0.3 beside 1.0. On unless turned off. */
  readonly v03?: boolean | undefined
  /** The origins whose pages may call, such as `https://app.example.com`, or `*`. None unless given. */
  readonly cors?: ReadonlyArray<string> | undefined
  /** Lets other machines call an engine that has no authenticator. */
  readonly allowAnonymous?: boolean | undefined
  /** How long a stream may be silent before a keep-alive is sent. 3 seconds unless given. */
  readonly keepAlive?: Duration.Input | undefined
}

/** The options as they are used. */
export interface MountSettings {
  /** Percent-encoded as it is in a request; empty, or with a slash before it and none after. */
  readonly prefix: string
  readonly publicUrl: URL | undefined
  readonly v03: boolean
  readonly origins: ReadonlyArray<string>
  readonly allowAnonymous: boolean
  readonly keepAliveMillis: number
}

const httpUrl = (given: string, name: string) => {
  const url = plainUrl(given)
  return url ? Effect.succeed(url) : new ServeError({ message: `${name} must be ${plainUrlRule}` })
}

const originOf = (given: string) => Effect.map(httpUrl(given, "A CORS origin"), (url) => url.origin)

export const mountSettingsOf = Effect.fnUntraced(function* (
  options: RouteOptions
): Effect.fn.Return<MountSettings, ServeError> {
  const { prefix = "", publicUrl, v03 = true, cors = [], allowAnonymous = false } = options
  return {
    prefix: new URL(`http://host/${prefix.replace(/^\/+/, "")}`).pathname.replace(/\/+$/, ""),
    publicUrl: publicUrl === undefined ? undefined : yield* httpUrl(publicUrl, "The public URL"),
    v03,
    origins: yield* Effect.forEach(cors, (origin) =>
      origin === "*" ? Effect.succeed(origin) : originOf(origin)
    ),
    allowAnonymous,
    // The official Python client gives up on a stream after 5 silent seconds.
    keepAliveMillis: Duration.toMillis(options.keepAlive ?? "3 seconds")
  }
})
