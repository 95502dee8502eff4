/** A refund that takes days, and outlives every crash and deploy on the way. docs/waiting.md runs and explains it. */
import { agent } from "a2a-ledger/promise"
import { post } from "./shop.ts"

const retry = { times: 5, delay: "1 minute" } as const

const nextMorning = () => new Date(new Date().setHours(24 + 9, 0, 0, 0))

export default agent({
  name: "Refunds",
  description: "Refunds the order that it is given, once a manager has approved",
  onCrash: "resume",
  async run(turn) {
    const order = turn.text
    const mail = (to: string, text: string) =>
      turn.step(`mail the ${to}`, ({ key }) => post("mail", key, { to, text }), { retry })

    // The link goes to the staff alone, so the customer who owns the task cannot approve it.
    const link = await turn.callback("approve")
    const isApprovedBy = async (who: string) => {
      await turn.status(`Waiting for the ${who}`)
      await mail(who, `Refund ${order}? Approve it at ${link}`)
      return turn.waitFor("approve", { timeout: "3 days" }).then(
        () => true,
        () => false
      )
    }
    if (!(await isApprovedBy("manager")) && !(await isApprovedBy("director")))
      return turn.reject("Nobody approved the refund")

    const notify = await turn.callback("settled")
    await turn.step("pay", ({ key }) => post("payments", key, { order, notify }), {
      retry,
      compensate: (_, { key, stepKey }) => post("reversals", key, { payment: stepKey })
    })
    const outcome = await turn.waitFor("settled", { timeout: "7 days" })
    if (outcome !== "paid") return turn.fail("The bank did not pay the refund")
    await turn.status("Paid")

    await turn.sleep("overnight", nextMorning())
    // Failing now would reverse the payment, and a reminder is not worth that.
    await mail("customer", `Please send back ${order}`).catch(() => turn.status("No reminder was sent"))
    return turn.complete(`Refunded ${order}`)
  }
})
