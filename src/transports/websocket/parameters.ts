/** Service parameters, of a connection and of one request on it. */
import { type IncomingMessage, maxHeaderSize } from "node:http"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { ServiceParameters } from "../../domain/caller.ts"
import { type A2AError, InvalidRequest } from "../../domain/protocol/errors.ts"
import { negotiateVersion } from "../gateway/negotiate.ts"

/** The query stands in for `A2A-*` headers only: it must not forge one that a proxy vouches for. */
export const handshakeParameters = ({ url = "", headers }: IncomingMessage): ServiceParameters => {
  const query = [...new URLSearchParams(/\?.*/s.exec(url)?.[0])]
    .map(([name, value]) => [name.toLowerCase(), value] as const)
    .filter(([name]) => name.startsWith("a2a-"))
  return Object.fromEntries([
    ...query,
    ...Object.entries(headers).map(([name, value]) => [name, String(value)] as const)
  ])
}

const invalid = (problem: string) => Result.fail(new InvalidRequest({ message: `serviceParams: ${problem}` }))

export const requestParameters = (
  connection: ServiceParameters,
  serviceParams: unknown
): Result.Result<ServiceParameters, A2AError> => {
  if (serviceParams === undefined || serviceParams === null) return Result.succeed(connection)
  if (!Predicate.isObject(serviceParams)) return invalid("Expected an object")
  const own = new Map<string, string>()
  let size = 0
  for (const [key, value] of Object.entries(serviceParams)) {
    if (typeof value !== "string") return invalid(`Expected a string for ${key.slice(0, 100)}`)
    // They become headers when the agent calls another, so they keep to what headers allow.
    if ((size += key.length + value.length) > maxHeaderSize)
      return invalid(`Expected at most ${maxHeaderSize} characters`)
    if (/[\r\n]/.test(key + value)) return invalid("Expected no line breaks")
    const name = key.toLowerCase()
    if (own.has(name)) return invalid(`${name} is given twice`)
    own.set(name, value)
  }
  const version = negotiateVersion(own.get("a2a-version") ?? "1.0", false, "1.0")
  return typeof version === "string"
    ? Result.succeed({ ...connection, ...Object.fromEntries(own) })
    : Result.fail(version)
}
