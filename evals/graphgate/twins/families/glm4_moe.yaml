draft: NEXTN
