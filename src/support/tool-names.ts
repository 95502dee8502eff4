/** Names that every model's provider takes for a tool. */

export const toolNameOf = (name: string) => name.replace(/[^\w-]+/g, "_").slice(0, 64) || "_"

/** Says which two of the names come to the same tool name, if any do. */
export const collisionAmong = (names: ReadonlyArray<string>): string | undefined => {
  const seen = new Map<string, string>()
  for (const name of names) {
    const toolName = toolNameOf(name)
    const other = seen.get(toolName)
    if (other !== undefined) return `"${other}" and "${name}" would both be the tool ${toolName}`
    seen.set(toolName, name)
  }
  return undefined
}
