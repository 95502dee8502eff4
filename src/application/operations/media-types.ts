import { ContentTypeNotSupported } from "../../domain/protocol/errors.ts"
import type { Message, Part } from "../../domain/protocol/index.ts"
import type { AgentDescription } from "../../ports/agent/agent.ts"

const essence = (mediaType: string) => mediaType.replace(/;.*/s, "").trim().toLowerCase()

const mediaTypeOf = ({ mediaType, text, data }: Part) =>
  mediaType ?? (text !== undefined ? "text/plain" : data !== undefined ? "application/json" : undefined)

const covers = (mode: string, type: string) =>
  mode === type || mode === "*/*" || (mode.endsWith("/*") && type.startsWith(mode.slice(0, -1)))

/** Refuses a part of a type that neither the agent nor one of its skills takes. A file without a type passes. */
export const unsupportedPart = ({ inputModes, skills = [] }: AgentDescription, { parts }: Message) => {
  if (inputModes === undefined) return undefined
  const modes = [...inputModes, ...skills.flatMap((skill) => skill.inputModes ?? [])].map(essence)
  for (const [index, part] of parts.entries()) {
    const type = mediaTypeOf(part)
    if (type === undefined || modes.some((mode) => covers(mode, essence(type)))) continue
    return new ContentTypeNotSupported({
      message: `message.parts[${index}]: the agent takes ${modes.join(", ")}, not ${type.slice(0, 100)}`
    })
  }
  return undefined
}
