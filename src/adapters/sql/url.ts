import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { StoreError } from "../../ports/store/task-store.ts"
import { refusal } from "./failures.ts"

export interface ServerOptions {
  readonly url: string | Redacted.Redacted
  /** 10 unless given. */
  readonly maxConnections?: number | undefined
}

/** A `/`, `?` or `#` in a password moves the rest of it into the host or path, which drivers quote in their errors. */
export const parseUrl = (given: ServerOptions["url"]): Effect.Effect<URL, StoreError> => {
  const url = URL.parse(typeof given === "string" ? given : Redacted.value(given))
  return url && (url.username !== "" || url.port === "" || !url.href.includes("@")) && url.hash === ""
    ? Effect.succeed(url)
    : Effect.fail(refusal("its URL is malformed (in a password, percent-encode any of / ? # @ %)"))
}
