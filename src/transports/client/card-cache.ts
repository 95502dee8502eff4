/** Cards by HTTP's caching rules: fresh for `max-age`, then revalidated by `ETag` or `Last-Modified`. */
import { mergeParameters } from "../../application/client/session.ts"
import type { HttpResponse } from "../http/client/sender.ts"

export interface CachedCard {
  /** Where it was found. */
  readonly url: string
  readonly json: unknown
  readonly freshUntil: number
  /** The headers that ask whether it has changed. */
  readonly conditions: Readonly<Record<string, string>>
}

/** Cards that have been fetched, by URL. Clients that share a map share its cards. */
export type CardCache = Map<string, CachedCard>

export const sharedCardCache: CardCache = new Map()

const capacity = 256

export const remember = (
  cache: CardCache,
  key: string,
  found: Pick<CachedCard, "url" | "json">,
  response: HttpResponse,
  now: number
) => {
  const control = response.header("cache-control")?.toLowerCase() ?? ""
  const conditions = mergeParameters(response.status === 304 ? cache.get(key)?.conditions : undefined, {
    "if-none-match": response.header("etag"),
    "if-modified-since": response.header("last-modified")
  })
  cache.delete(key)
  if (control.includes("no-store")) return
  const maxAge = control.includes("no-cache") ? 0 : Number(/\bmax-age=(\d+)/.exec(control)?.[1] ?? 0)
  cache.set(key, {
    ...found,
    conditions,
    freshUntil: now + (maxAge - Number(response.header("age") ?? 0)) * 1000
  })
  for (const oldest of cache.keys()) {
    if (cache.size <= capacity) break
    cache.delete(oldest)
  }
}
