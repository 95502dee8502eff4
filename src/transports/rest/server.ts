/** The REST binding (A2A 1.0 §11), in both versions. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import type { ProtocolVersion } from "../../domain/caller.ts"
import { MethodNotFound } from "../../domain/protocol/errors.ts"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { negotiateVersion } from "../gateway/negotiate.ts"
import { operationNames, operations, type RestRoute } from "../gateway/operations.ts"
import { askedVersion, type Calls } from "../http/server/calls.ts"
import {
  advise,
  type Endpoint,
  errorOf,
  type Failure,
  type HttpRequest,
  jsonReply,
  statusOf,
  writeStatus
} from "../http/server/exchange.ts"
import * as V03 from "../v03/index.ts"
import { readParams } from "./params.ts"

/** What is at a path. */
interface Resource {
  /** By HTTP method. */
  readonly operations: ReadonlyMap<string, OperationName>
  /** The request's fields that the path holds, still percent-encoded. */
  readonly fields: Readonly<Record<string, string>>
}

const patternOf = (template: string) => new RegExp(`^${template.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`)

const resourceFinder = (routesOf: (operation: OperationName) => ReadonlyArray<RestRoute>, prefix = "") => {
  const routes = operationNames.flatMap((operation) =>
    routesOf(operation).map((route) => ({ ...route, operation }))
  )
  const resources = Object.entries(Arr.groupBy(routes, ({ path }) => path))
    // `/tasks/{id}` would take `:cancel` for the end of an id.
    .sort(([a], [b]) => Number(b.includes(":")) - Number(a.includes(":")))
    .map(([path, served]) => ({
      pattern: patternOf(prefix + path),
      operations: new Map(served.map(({ method, operation }) => [method, operation]))
    }))

  return (path: string): Resource | undefined => {
    for (const { pattern, operations } of resources) {
      const match = pattern.exec(path)
      if (match) return { operations, fields: match.groups ?? {} }
    }
    return undefined
  }
}

const routesOf = (operation: OperationName) => operations[operation].routes
const findPlain = resourceFinder(routesOf)
const findTenanted = resourceFinder(routesOf, "/{tenant}")
const findV03 = resourceFinder(V03.routesOf)

const a2aJson = "application/a2a+json"

/** Some clients know only `application/json`, so the protocol's own type goes to those that name it. */
const contentTypeFor = ({ headers }: HttpRequest) =>
  headers.accept?.includes(a2aJson) || headers["content-type"]?.includes(a2aJson)
    ? a2aJson
    : "application/json"

const writeV03Error = (failure: Failure) => JSON.stringify(V03.writeRestError(errorOf(failure)))

export const restEndpoints = (calls: Calls, servesV03: boolean) => {
  const endpoint = (resource: Resource, spelledAs: ProtocolVersion): Endpoint => {
    const writeError = spelledAs === "1.0" ? writeStatus : writeV03Error
    const refuse = (failure: Failure, request: HttpRequest) =>
      advise(
        jsonReply(writeError(failure), statusOf(failure), contentTypeFor(request)),
        failure,
        calls.challenge
      )

    const answer = Effect.fnUntraced(function* (request: HttpRequest) {
      const caller = yield* calls.signIn(request)
      const version = negotiateVersion(askedVersion(request), servesV03, spelledAs)
      if (typeof version !== "string") return yield* version
      const operation = resource.operations.get(request.method)
      if (operation === undefined || version !== spelledAs) {
        return yield* new MethodNotFound({
          message: `A2A ${version} has no such path: it is one of ${spelledAs}`
        })
      }
      const reservation = yield* calls.reserve(request, caller)
      return yield* calls.perform({
        request,
        caller,
        reservation,
        binding: "rest",
        version,
        dialect: version === "1.0" ? V03.untranslated : V03.rest,
        operation,
        params: yield* readParams(request, resource.fields, calls.limits, reservation),
        contentType: contentTypeFor(request),
        writeResult: identity,
        writeError
      })
    })

    return {
      methods: [...resource.operations.keys()],
      answer: (request) =>
        Effect.catch(answer(request), (failure) => Effect.succeed(refuse(failure, request))),
      refuse
    }
  }

  /** `/tasks/tasks` is a task before it is a tenant's list, and `/v1` is a tenant only to a caller of 1.0. */
  return (path: string, request: HttpRequest): Endpoint | undefined => {
    const plain = findPlain(path)
    if (plain) return endpoint(plain, "1.0")
    const old = findV03(path)
    if (old && negotiateVersion(askedVersion(request), servesV03, "0.3") !== "1.0")
      return endpoint(old, "0.3")
    const tenanted = findTenanted(path)
    return tenanted && endpoint(tenanted, "1.0")
  }
}
