/** What the running scenario has started, to be stopped when it ends. */
const cleanUps = []
export const defer = (cleanUp) => cleanUps.push(cleanUp)
export const cleanUp = async () => {
  while (cleanUps.length > 0) await cleanUps.pop()()
}
