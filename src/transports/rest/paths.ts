/** Finds the operations at a REST path, from the operation table. */
import * as Arr from "effect/Array"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { operationNames, type RestRoute } from "../gateway/operations.ts"

export interface Resource {
  /** By HTTP method. */
  readonly operations: ReadonlyMap<string, OperationName>
  /** The request's fields that the path holds, still percent-encoded. */
  readonly fields: Readonly<Record<string, string>>
}

const patternOf = (template: string) => new RegExp(`^${template.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`)

export const resourceFinder = (
  routesOf: (operation: OperationName) => ReadonlyArray<RestRoute>,
  prefix = ""
) => {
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
