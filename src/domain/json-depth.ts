/** Looks no deeper than `depth`, so it is safe on a value that would overflow any other walk. */
export const isDeeperThan = (value: unknown, depth: number): boolean => {
  if (typeof value !== "object" || value === null) return false
  if (depth < 1) return true
  return (Array.isArray(value) ? value : Object.values(value)).some((inner) => isDeeperThan(inner, depth - 1))
}
