/** Interfaces that would make some clients refuse a whole card. They go in an extension, which those ignore. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { type AgentCard, type AgentExtension, AgentInterface } from "./card.ts"
import { decoder } from "./decode.ts"

const uri = "urn:a2a-ledger:extensions:interfaces:v1"

export interface OfferedInterface extends AgentInterface {
  /** It goes in the extension, and not in `supportedInterfaces`. */
  readonly isUnlisted?: boolean | undefined
}

export const extensionForUnlisted = (
  offered: ReadonlyArray<OfferedInterface>
): ReadonlyArray<AgentExtension> => {
  const interfaces = offered
    .filter(({ isUnlisted }) => isUnlisted)
    .map(({ url, protocolBinding, protocolVersion, tenant }) => ({
      url,
      protocolBinding,
      protocolVersion,
      ...(tenant && { tenant })
    }))
  const description = "Further interfaces, for which some clients would refuse the card."
  return interfaces.length > 0 ? [{ uri, description, params: { interfaces } }] : []
}

const decodeInterfaces = decoder(Schema.Array(AgentInterface))

export const unlistedInterfaces = ({ capabilities }: AgentCard): ReadonlyArray<AgentInterface> => {
  const given = capabilities.extensions?.find((extension) => extension.uri === uri)?.params?.interfaces
  return Result.getOrElse(decodeInterfaces(given ?? []), () => [])
}

export const interfacesOf = (card: AgentCard) => [...card.supportedInterfaces, ...unlistedInterfaces(card)]
