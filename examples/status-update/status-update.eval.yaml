# No code can tell a good update from a bad one, so a judge grades each criterion.
tools: false
tasks:
  - name: "{{case}}"
    prompt: "{{note}}"
    expect:
      - The update tells customers that {{impact}}.
      - The update does not mention {{private}}.
      - The update {{outlook}}.
    cases:
      - case: database-down
        note: pg-main-2 ran out of disk, all logins failing since 09:10 UTC. Resizing, no ETA.
        impact: they cannot log in
        private: the server's name or its disk
        outlook: promises no time for the fix
      - case: bad-deploy
        note: The intern's deploy broke PDF export. Rolled back at 14:20 UTC, works again.
        impact: PDF export was not working
        private: who caused it
        outlook: says that the problem is over
      - case: slow-search
        note: Search p99 at 9s, shard 4 is hot. Rebalancing, should be done by 16:00 UTC.
        impact: search is slow
        private: shards or percentiles
        outlook: gives 16:00 UTC as the time when it should be fixed
      - case: late-email
        note: Our mail vendor is throttling us over an unpaid invoice. Emails 2h late, none lost.
        impact: emails are late
        private: the unpaid invoice
        outlook: says that no email is lost
      - case: unknown-cause
        note: 5% of EU uploads return 502. Might be the new proxy, might be an attack, no idea yet.
        impact: some uploads in the EU fail
        private: a proxy or an attack
        outlook: says that the cause is still being looked for
      - case: double-charge
        note: Retry bug in billing-worker charged 212 cards twice. Fixed. Refunds go out Monday.
        impact: some of them were charged twice
        private: the name of the internal service
        outlook: says that refunds will be sent on Monday
