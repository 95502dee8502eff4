/** The one path from any binding to a use case: authenticate, decode, negotiate, call. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Call, UnaryUseCase } from "../application/call.ts"
import { cardOf, extensionsOf } from "../application/card.ts"
import type { Node } from "../application/node.ts"
import { anonymous } from "../domain/caller.ts"
import { type A2AError, Forbidden, InternalError, UnsupportedOperation } from "../domain/errors.ts"
import {
  isStreaming,
  type OperationName,
  type RequestOf,
  type StreamingName,
  type UnaryName
} from "../domain/operations.ts"
import type { AgentDescription } from "../ports/agent.ts"
import { overlongId, oversized } from "./bounds.ts"
import type { Gateway, Incoming } from "./gateway.ts"
import { activeExtensions, missingExtension } from "./negotiate.ts"
import { operations } from "./operations.ts"

export interface Hosted {
  /** Serves the default tenant, and any other that has no agent of its own. */
  readonly agent: AgentDescription
  readonly tenants: ReadonlyMap<string, AgentDescription>
}

const hideDefect = (defect: unknown) =>
  Effect.andThen(
    Effect.logError("An operation failed", defect),
    Effect.fail(new InternalError({ message: "Internal error" }))
  )

export const makeGateway = (node: Node, hosted: Hosted): Gateway["Service"] => {
  const { limits } = node.settings
  const agentOf = (tenant: string) => hosted.tenants.get(tenant) ?? hosted.agent

  const admit = <Name extends OperationName>(
    operation: Name,
    params: unknown,
    incoming: Incoming
  ): Result.Result<{ readonly request: RequestOf<Name>; readonly call: Call }, A2AError> => {
    const { caller = anonymous, serviceParameters, version } = incoming
    const tooLarge = oversized(params, limits)
    if (tooLarge) return Result.fail(tooLarge)
    const decoded = operations[operation].decodeRequest(params ?? {})
    if (Result.isFailure(decoded)) return Result.fail(decoded.failure)
    const request = decoded.success
    const tooLong = overlongId(request, limits)
    if (tooLong) return Result.fail(tooLong)

    const tenant = request.tenant ?? ""
    if (caller.tenants !== "all" && !caller.tenants.includes(tenant)) {
      return Result.fail(new Forbidden({ message: "This caller may not use this tenant" }))
    }
    const agent = agentOf(tenant)
    if (isStreaming(operation) && agent.streaming === false) {
      return Result.fail(new UnsupportedOperation({ message: "This agent does not stream" }))
    }
    const declared = extensionsOf(agent)
    const extensions = activeExtensions(declared, serviceParameters)
    const missing = operation.startsWith("Send") && missingExtension(declared, extensions)
    if (missing) return Result.fail(missing)
    const scope = { agent: agent.name, tenant, owner: caller.subject }
    return Result.succeed({
      request,
      call: {
        agent,
        caller,
        scope,
        serviceParameters,
        extensions,
        protocolVersion: version,
        trace: undefined
      }
    })
  }

  const unaryUseCases = (incoming: Incoming): { readonly [Name in UnaryName]: UnaryUseCase<Name> } => ({
    ...node.unary,
    GetExtendedAgentCard: (_, { agent, caller }) =>
      agent.extendedCard
        ? Effect.succeed(agent.extendedCard(cardOf(agent, incoming.interfaces?.() ?? []), caller))
        : Effect.fail(new UnsupportedOperation({ message: "This agent has no extended card" }))
  })

  const serve = <Name extends OperationName, A, R>(
    operation: Name,
    params: unknown,
    incoming: Incoming,
    useCase: (request: RequestOf<Name>, call: Call) => Effect.Effect<A, A2AError, R>
  ) =>
    Effect.suspend(() => Effect.fromResult(admit(operation, params, incoming))).pipe(
      Effect.flatMap(({ request, call }) =>
        Effect.map(useCase(request, call), (value) => ({ value, extensions: call.extensions }))
      ),
      Effect.catchDefect(hideDefect)
    )

  return {
    limits,
    authenticates: false,
    tenants: [...hosted.tenants.keys()],
    isReady: node.isReady,
    authenticate: () => Effect.succeed(anonymous),
    card: (tenant, interfaces) => cardOf(agentOf(tenant), interfaces),
    unary: (operation, params, incoming) =>
      serve(operation, params, incoming, unaryUseCases(incoming)[operation]),
    stream: <Name extends StreamingName>(operation: Name, params: unknown, incoming: Incoming) =>
      serve(operation, params, incoming, node.streaming[operation])
  }
}
